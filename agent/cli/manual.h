// The man page and the shells' completions, which are made from the parser.
#pragma once

#include <CLI/CLI.hpp>

namespace hubtether::cli {

void print_man_page(const CLI::App& app);

// By shell. Each only asks `hubtether __complete WORD...`, so it never changes with the commands.
const std::map<std::string, std::string>& completion_scripts();

// Prints what the last of `words` can become, each with a tab and its meaning. False if it is a file's name.
bool print_completions(const CLI::App& app, const std::vector<std::string>& words);

inline std::vector<const CLI::App*> listed_commands(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

}  // namespace hubtether::cli
