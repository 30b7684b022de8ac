# Install rules and CPack settings. Include this after the target `hubtether` exists.

include(GNUInstallDirs)

set(packaging_dir ${CMAKE_CURRENT_LIST_DIR})
cmake_path(GET packaging_dir PARENT_PATH repository_dir)
set(generated_dir ${CMAKE_CURRENT_BINARY_DIR}/packaging)
set(data_dir ${CMAKE_INSTALL_DATADIR}/hubtether)
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/hubtether)

# The program writes its own man page and completions.
set(HUBTETHER_NATIVE hubtether CACHE STRING "For a cross-build: the path of the same version, built for this machine")
add_custom_command(TARGET hubtether POST_BUILD
                   COMMAND ${HUBTETHER_NATIVE} __man > ${generated_dir}/hubtether.1
                   COMMAND ${HUBTETHER_NATIVE} completion bash > ${generated_dir}/hubtether.bash
                   COMMAND ${HUBTETHER_NATIVE} completion zsh > ${generated_dir}/hubtether.zsh
                   COMMAND ${HUBTETHER_NATIVE} completion fish > ${generated_dir}/hubtether.fish)
configure_file(${packaging_dir}/install-service.cmake.in ${generated_dir}/install-service.cmake @ONLY)

install(TARGETS hubtether)
install(SCRIPT ${generated_dir}/install-service.cmake)
install(FILES ${repository_dir}/systemd/hubtether.sysusers DESTINATION lib/sysusers.d RENAME hubtether.conf)
install(FILES ${generated_dir}/hubtether.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated_dir}/hubtether.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME hubtether)
install(FILES ${generated_dir}/hubtether.zsh
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _hubtether)
install(FILES ${generated_dir}/hubtether.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(DIRECTORY ${packaging_dir}/monitoring DESTINATION ${data_dir} PATTERN "*_test.yaml" EXCLUDE)
install(FILES ${packaging_dir}/fleet-sync-rbac.yaml DESTINATION ${data_dir})
install(DIRECTORY ${repository_dir}/docs/ DESTINATION ${doc_dir})
install(DIRECTORY ${repository_dir}/config/ DESTINATION ${doc_dir}/examples OPTIONAL)
install(FILES ${repository_dir}/LICENSE DESTINATION ${doc_dir})

# The libraries compiled in whose licences ask for their notice to go with the binary.
foreach(library libabsl libcli11 libfmt libnghttp2 libspdlog nlohmann-json3)
  install(FILES /usr/share/doc/${library}-dev/copyright
          DESTINATION ${doc_dir}/third-party RENAME ${library}.txt OPTIONAL)
endforeach()

# No person or site stands behind the project, so required fields take a reserved domain.
set(CPACK_PACKAGE_NAME hubtether)
set(CPACK_PACKAGE_VENDOR "The hubtether authors")
set(CPACK_PACKAGE_CONTACT "The hubtether authors <hubtether@example.org>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Hub failover agent for Kubernetes worker clusters")
set(CPACK_PACKAGE_DESCRIPTION_FILE ${packaging_dir}/description.txt)
set(CPACK_GENERATOR DEB RPM)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
  set(CPACK_RPM_PACKAGE_ARCHITECTURE aarch64)
  set(CPACK_HUBTETHER_SYSROOT ${CMAKE_SYSROOT})
endif()
set(CPACK_PROJECT_CONFIG_FILE ${packaging_dir}/cpack.cmake)
include(CPack)
