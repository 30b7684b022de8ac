# Writes OUTPUT, the header of what `version` prints. It runs at every build, as a commit changes no
# source file, and leaves the header alone unless it differs.
execute_process(COMMAND git --git-dir=${SOURCE}/.git rev-parse --short=12 HEAD
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#pragma once
namespace hubtether::build_facts {
inline constexpr const char* commit = "@commit@";
}
]])
