# Only the sources that the parsers need: instrumenting the rest takes minutes. The linker drops what else they mention.
set(parsers
    config/access config/field config/load core/digest core/file core/json core/json_parse core/names core/text
    core/time core/url core/yaml daemon/state election/record kube/framing net/proxy)
list(TRANSFORM parsers REPLACE .+ "${PROJECT_SOURCE_DIR}/agent/\\0.cpp")

add_library(fuzzed_parsers OBJECT ${parsers})
set_target_properties(fuzzed_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # linted as part of hubtether_lib
target_include_directories(fuzzed_parsers PUBLIC $<TARGET_PROPERTY:hubtether_lib,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(fuzzed_parsers PUBLIC $<TARGET_PROPERTY:hubtether_lib,INTERFACE_COMPILE_DEFINITIONS>)

add_executable(fuzzer targets.cpp)
target_link_libraries(fuzzer PRIVATE fuzzed_parsers OpenSSL::Crypto "${HUBTETHER_YAML_CPP}")
# Without the second, ASan's table of globals keeps every function alive.
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer LINKER:-z,start-stop-gc)
