cmake_minimum_required(VERSION 3.25)

# ./dev names its compiler in CXX. Without it, prefer clang to a default g++ that may be too old.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(HUBTETHER_CLANG NAMES clang++-19 clang++-18)
  if(HUBTETHER_CLANG)
    set(CMAKE_CXX_COMPILER "${HUBTETHER_CLANG}")
  endif()
endif()

project(hubtether VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Keeps a worker Kubernetes cluster tethered to the Active hub")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "g++ ${CMAKE_CXX_COMPILER_VERSION} frees temporaries in co_await expressions twice. "
                      "Run ./dev build, or set CXX to clang++ 18 or later, or to g++ 13 or later.")
endif()

option(HUBTETHER_TESTS "Build the unit tests and the simulator" ON)
option(HUBTETHER_SANITIZE "Build with ASan and UBSan" OFF)
option(HUBTETHER_FUZZ "Build with the coverage that guides libFuzzer" OFF)
option(HUBTETHER_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a file's time goes on the libraries' headers and templates, so each part is compiled as one file.
option(CMAKE_UNITY_BUILD "Compile each part as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
include(CheckPIESupported)
check_pie_supported()

# The agent waits on the network, and its code is most of its resident memory, so it is optimised for size.
set(CMAKE_CXX_FLAGS_RELEASE "-Oz -DNDEBUG -D_FORTIFY_SOURCE=2")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -fstack-protector-strong -ffunction-sections -fdata-sections
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # False alarms: on at() with a temporary key, on Asio's coroutine frames, and on a std::optional that was checked.
  add_compile_options(-Wno-dangling-reference -Wno-mismatched-new-delete -Wno-maybe-uninitialized)
endif()
if(HUBTETHER_WERROR)
  add_compile_options(-Werror)
endif()
if(HUBTETHER_SANITIZE OR HUBTETHER_FUZZ)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(HUBTETHER_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
endif()
string(REGEX MATCH "^[0-9]+" compiler_major "${CMAKE_CXX_COMPILER_VERSION}")
find_program(HUBTETHER_LLD NAMES ld.lld-${compiler_major})
if(HUBTETHER_LLD AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT HUBTETHER_SANITIZE AND NOT HUBTETHER_FUZZ)
  add_link_options("--ld-path=${HUBTETHER_LLD}" LINKER:--icf=safe)
endif()

find_package(Boost 1.81 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(tl-expected REQUIRED)
find_library(HUBTETHER_LIBYAML yaml REQUIRED)
# Static or header-only, so that one binary runs on Debian and on RHEL.
find_library(HUBTETHER_NGHTTP2 NAMES libnghttp2.a nghttp2 REQUIRED)
foreach(name time time_zone strings strings_internal int128 raw_logging_internal throw_delegate)
  find_library(HUBTETHER_ABSL_${name} NAMES libabsl_${name}.a absl_${name} REQUIRED)
  list(APPEND abseil "${HUBTETHER_ABSL_${name}}")
endforeach()

add_compile_definitions(
  HUBTETHER_VERSION="${PROJECT_VERSION}" SPDLOG_FMT_EXTERNAL JSON_USE_IMPLICIT_CONVERSIONS=0 BOOST_ASIO_NO_DEPRECATED)

# A part's only include folder holds a link to its own headers. So it cannot include those of a part that it does not
# use, and the build checks the layering.
function(add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "USES;LIBRARIES")
  set(headers ${PROJECT_BINARY_DIR}/parts/${name}/include)
  file(MAKE_DIRECTORY ${headers}/hubtether)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/hubtether/${name} ${headers}/hubtether/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS agent/${name}/*.cpp)
  list(TRANSFORM part_USES PREPEND hubtether_)
  add_library(hubtether_${name} STATIC ${sources})
  target_include_directories(hubtether_${name} PUBLIC ${headers})
  target_link_libraries(hubtether_${name} PUBLIC ${part_USES} ${part_LIBRARIES})
endfunction()

add_part(core LIBRARIES Boost::headers OpenSSL::Crypto Threads::Threads nlohmann_json::nlohmann_json
                        fmt::fmt-header-only tl::expected "${HUBTETHER_LIBYAML}" ${abseil} ZLIB::ZLIB)
add_part(runtime USES core)
add_part(net USES runtime LIBRARIES OpenSSL::SSL "${HUBTETHER_NGHTTP2}")
add_part(kube USES net)
add_part(election USES core)
add_part(rules USES core)
add_part(apply USES rules)
add_part(table USES apply)
add_part(holds USES table)
add_part(plan USES holds)
add_part(report USES plan)
add_part(engine USES kube report)
add_part(hub USES kube election)
add_part(state USES kube holds election)
add_part(config USES kube rules election)
add_part(rbac USES config)
add_part(daemon USES engine hub state rbac)
add_part(fleet USES hub rbac)
add_part(admin USES engine state fleet)
add_part(cli USES admin LIBRARIES CLI11::CLI11)

set(build_facts ${PROJECT_BINARY_DIR}/build_facts.cpp)
set(write_build_facts ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_facts}
                      -P ${PROJECT_SOURCE_DIR}/tools/build-facts.cmake)
execute_process(COMMAND ${write_build_facts}) # for the linter, which builds nothing
add_custom_target(build_facts COMMAND ${write_build_facts} BYPRODUCTS ${build_facts})
add_dependencies(hubtether_cli build_facts)
target_sources(hubtether_cli PRIVATE ${build_facts})
set_source_files_properties(${build_facts} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  # The files that see every byte from a server, and those that pass over every object.
  set_source_files_properties(agent/core/json.cpp agent/core/json_parse.cpp agent/kube/framing.cpp
                              agent/table/object_table.cpp agent/plan/planner.cpp agent/plan/reconcile.cpp
                              agent/report/report.cpp agent/report/forecast.cpp agent/holds/rollback_guard.cpp
                              PROPERTIES COMPILE_OPTIONS -O2)
endif()

add_executable(hubtether agent/main.cpp)
# The linker keeps the first copy of a template. JSON's must come from the files that are built for speed.
target_link_libraries(hubtether PRIVATE "$<FILTER:$<TARGET_OBJECTS:hubtether_core>,INCLUDE,/json[^/]*$>")
target_link_libraries(hubtether PRIVATE hubtether_cli hubtether_daemon)

if(HUBTETHER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HUBTETHER_FUZZ OR (HUBTETHER_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  add_subdirectory(tests/fuzz)
endif()

include(packaging/install.cmake)
