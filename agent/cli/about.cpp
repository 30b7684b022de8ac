// `version` and `completion`, which print what the build put in.
#include <cstdio>

#include "build_facts.h"
#include "commands.h"
#include "output.h"

namespace hubtether::cli {

int version(const Options& options) {
  if (options.json()) {
    print_json({{"version", HUBTETHER_VERSION}, {"commit", build_facts::commit}});
  } else {
    print_line(std::string("hubtether " HUBTETHER_VERSION ", commit ") + build_facts::commit);
  }
  return fine;
}

int completion(const Options& options) {
  std::fputs(options.shell == "bash"  ? build_facts::bash_completion
             : options.shell == "zsh" ? build_facts::zsh_completion
                                      : build_facts::fish_completion,
             stdout);
  return fine;
}

}  // namespace hubtether::cli
