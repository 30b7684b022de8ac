# Writes OUTPUT, the source of what `version` prints. It runs at every build, as a commit changes no
# source file, and leaves OUTPUT alone unless it differs.
execute_process(COMMAND git --git-dir=${SOURCE}/.git rev-parse --short=12 HEAD
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
namespace hubtether::build_facts {
extern const char* const commit = "@commit@";
}
]])
