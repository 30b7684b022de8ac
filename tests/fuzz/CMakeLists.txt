add_executable(fuzzer targets.cpp)
target_link_libraries(fuzzer PRIVATE hubtether_fleet hubtether_state)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# Given files, libFuzzer runs each once. That needs no coverage, so the sanitized build of the parts will do.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/seeds seeds/*)
foreach(target IN LISTS targets)
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${target}/*)
  add_test(NAME fuzzer.${target} COMMAND fuzzer ${seeds})
  set_tests_properties(fuzzer.${target} PROPERTIES ENVIRONMENT FUZZ_TARGET=${target})
endforeach()
