# Most of clang-tidy's time goes on the libraries' headers, so it reads the whole agent as one file. ./dev lint passes
# this as CMAKE_PROJECT_INCLUDE.

function(join_parts)
  get_directory_property(parts BUILDSYSTEM_TARGETS)
  list(FILTER parts INCLUDE REGEX "^hubtether_")
  add_library(whole_agent OBJECT)
  foreach(target IN LISTS parts ITEMS hubtether)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "STATIC_LIBRARY" OR target STREQUAL "hubtether")
      get_target_property(sources ${target} SOURCES)
      get_target_property(libraries ${target} LINK_LIBRARIES)
      target_sources(whole_agent PRIVATE ${sources})
      target_link_libraries(whole_agent PRIVATE ${libraries})
      set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL join_parts)
