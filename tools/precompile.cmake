# Makes builds quick, with ccache and a precompiled header. ./dev passes this as CMAKE_PROJECT_INCLUDE, so it serves the
# released source too.

# With these, a checkout in another folder finds what this one has compiled.
set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_PCH_EXTSUM=1
                                CCACHE_SLOPPINESS=pch_defines,time_macros ccache)
set(precompiled_header ${CMAKE_CURRENT_LIST_DIR}/precompiled.h)

function(precompile_headers_in directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(sources ${target} SOURCES)
    list(LENGTH sources count)
    if(count LESS 2 OR NOT type MATCHES "^(EXECUTABLE|STATIC_LIBRARY|OBJECT_LIBRARY)$")
      continue()
    endif()

    # A precompiled header fits only the flags that it was made with. Targets with the same flags share one.
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(definitions ${target} COMPILE_DEFINITIONS)
    string(MD5 flags "${type} ${options} ${definitions}")
    get_property(owner GLOBAL PROPERTY precompiled_${flags})
    if(owner)
      target_precompile_headers(${target} REUSE_FROM ${owner})
    else()
      set_property(GLOBAL PROPERTY precompiled_${flags} ${target})
      target_precompile_headers(${target} PRIVATE ${precompiled_header})
      # The precompiled file has the checkout's path in it. ccache hashes this one in its place.
      get_target_property(folder ${target} BINARY_DIR)
      file(WRITE ${folder}/CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum "precompiled.h")
    endif()
    foreach(source IN LISTS sources)
      get_source_file_property(own_options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
      if(own_options)
        set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
      endif()
    endforeach()
  endforeach()

  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    precompile_headers_in(${subdirectory})
  endforeach()
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp") # for ccache
  # CMake's own flags name a header by a path that ccache cannot make relative. -include is still needed: through it
  # ccache sees the libraries' text, and so notices their upgrade.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE> -include ${precompiled_header})
  cmake_language(DEFER CALL precompile_headers_in ${PROJECT_SOURCE_DIR})
endif()
