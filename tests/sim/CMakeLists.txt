# The agent's files that can hold a planted fault are compiled again here, with the faults. The linker takes these
# objects before it looks in the parts' libraries, which have none.
file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/agent/*.cpp)
foreach(source IN LISTS agent_sources)
  file(STRINGS ${source} planted REGEX "^#include \"hubtether/core/planted.h\"")
  if(planted)
    list(APPEND planted_sources ${source})
  endif()
endforeach()
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS) # The linter links nothing.
  set_source_files_properties(${planted_sources} DIRECTORY . ${PROJECT_SOURCE_DIR}
                              PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
add_library(planted_agent OBJECT ${planted_sources})
target_compile_definitions(planted_agent PRIVATE HUBTETHER_PLANTED_FAULTS)
target_link_libraries(planted_agent PUBLIC hubtether_daemon)
set_target_properties(planted_agent PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB_RECURSE simulator_sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulator ${simulator_sources})
target_compile_definitions(simulator PRIVATE HUBTETHER_PLANTED_FAULTS)
target_include_directories(simulator PRIVATE .)
target_link_libraries(simulator PRIVATE planted_agent)
# The linker keeps the first copy of a template, so the agent's JSON and strings get faster too.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT HUBTETHER_SANITIZE AND NOT HUBTETHER_FUZZ)
  target_compile_options(simulator PRIVATE -O2)
endif()

add_test(NAME simulator.replays
         COMMAND sh -c [[one=$("$0" --replay 1) && two=$("$0" --replay 1) && test -n "$one" && test "$one" = "$two"]]
                 $<TARGET_FILE:simulator>)

if(HUBTETHER_SANITIZE)
  add_test(NAME simulator.seeds COMMAND simulator --seeds 24)
  add_test(NAME simulator.histories COMMAND simulator --histories 1)
  add_test(NAME simulator.rollouts COMMAND simulator --genre rollouts --seeds 6)
else()
  add_test(NAME simulator.seeds COMMAND simulator --seeds 1000)
  add_test(NAME simulator.histories COMMAND simulator --histories 3)
  add_test(NAME simulator.rollouts COMMAND simulator --genre rollouts --seeds 250)
  foreach(fault fence freeze memory hold mass-limit lease relist proof guard replay clinging)
    add_test(NAME simulator.catches_${fault} COMMAND simulator --plant ${fault} --seeds 2000)
    set_tests_properties(simulator.catches_${fault} PROPERTIES PASS_REGULAR_EXPRESSION "^seed [0-9]+ breaks ")
  endforeach()
  add_test(NAME simulator.catches_revision COMMAND simulator --genre rollouts --plant revision --seeds 200)
  set_tests_properties(simulator.catches_revision PROPERTIES PASS_REGULAR_EXPRESSION "^seed [0-9]+ breaks ")
endif()
