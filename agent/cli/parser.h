// The command line.
#pragma once

#include <variant>

#include "commands.h"

namespace hubtether::cli {

// What a command needs of the config.
enum class Needs {
  config,
  worker,  // and a way to the worker
  agent,   // only a way to the running agent through the worker, so the rest of the file may be bad
  port,    // the same, but through its port unless the operator gives a login
};

struct Invocation {
  Options options;
  std::variant<Command*, FleetCommand*, PlainCommand*> command;  // a null Command for `run`
  Needs needs = Needs::config;
};

// Or else the exit status, once the help or the mistake has been printed.
tl::expected<Invocation, int> parse_command_line(int argc, const char* const* argv);

}  // namespace hubtether::cli
