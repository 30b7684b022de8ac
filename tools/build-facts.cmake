# Writes OUTPUT, the header of what `version` and `completion` print. It runs at every build, as a commit changes no
# source file, and leaves the header alone unless it differs.
execute_process(COMMAND git --git-dir=${SOURCE}/.git rev-parse --short=12 HEAD
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
foreach(shell bash zsh fish)
  file(READ ${SOURCE}/packaging/completion/hubtether.${shell} ${shell})
endforeach()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#pragma once
namespace hubtether::build_facts {
inline constexpr const char* commit = "@commit@";
inline constexpr const char* bash_completion = R"SCRIPT(@bash@)SCRIPT";
inline constexpr const char* zsh_completion = R"SCRIPT(@zsh@)SCRIPT";
inline constexpr const char* fish_completion = R"SCRIPT(@fish@)SCRIPT";
}
]])
