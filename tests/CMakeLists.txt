find_package(GTest REQUIRED)

# One executable: each costs a link, and on two cores that shows.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE hubtether_daemon hubtether_fleet GTest::gmock GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE HUBTETHER_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
# And one process: under the sanitizers, starting one takes longer than most tests.
add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)

add_subdirectory(sim)
