add_executable(simulator judge.cpp main.cpp simulation.cpp term.cpp)
target_link_libraries(simulator PRIVATE hubtether_lib)

if(HUBTETHER_SANITIZE)
  add_test(NAME simulator.seeds COMMAND simulator --seeds 200)
else()
  add_test(NAME simulator.seeds COMMAND simulator --seeds 10000)
endif()

add_test(NAME simulator.replays
         COMMAND sh -c [[one=$("$0" --replay 1) && two=$("$0" --replay 1) && test -n "$one" && test "$one" = "$two"]]
                 $<TARGET_FILE:simulator>)

foreach(fault fence freeze memory hold mass-limit lease relist)
  add_test(NAME simulator.catches_no_${fault} COMMAND simulator --plant ${fault} --seeds 1000)
  set_tests_properties(simulator.catches_no_${fault} PROPERTIES PASS_REGULAR_EXPRESSION "^seed [0-9]+ breaks ")
endforeach()
