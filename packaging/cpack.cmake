# CPack reads this once for each format.

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/compress-man-page.cmake)

string(TOLOWER ${CPACK_GENERATOR} format)
include(${CMAKE_CURRENT_LIST_DIR}/${format}/settings.cmake)
