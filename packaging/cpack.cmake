# What differs between the deb and the rpm. CPack reads this once for each format.

# `cpack -D PACKAGE_RELEASE=2` packages the same version again.
if(NOT PACKAGE_RELEASE)
  set(PACKAGE_RELEASE 1)
endif()

string(TOLOWER ${CPACK_GENERATOR} format)
include(${CMAKE_CURRENT_LIST_DIR}/${format}/settings.cmake)
