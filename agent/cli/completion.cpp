#include "hubtether/core/file.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/fleet_file.h"
#include "manual.h"

namespace hubtether::cli {
namespace {

using Offers = std::map<std::string, std::string>;  // with their meanings

// A choice is in the option's type, as "TEXT:{table,json}". Names come from the config, so nothing is dialled.
void offer_values(const CLI::Option& option, const std::string& config_path, Offers& offers) {
  const std::string type = option.get_type_name(), name = option.get_name();
  if (const auto open = type.find('{'); open != std::string::npos) {
    for (const auto choice : split(std::string_view(type).substr(open + 1, type.size() - open - 2), ','))
      offers.emplace(choice, "");
  }
  if (name != "HUB" && name != "--rule") return;
  const Json config = read_file(config_path).and_then(parse_yaml).value_or(Json());
  for (const Json& each : elements(at(config, name == "HUB" ? "hubs" : "sync")))
    offers.emplace(text_at(each, "name"), "");
}

}  // namespace

const std::map<std::string, std::string>& completion_scripts() {
  static const std::map<std::string, std::string> scripts{{"bash", R"sh(_hubtether() {
  local offers
  offers=$("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null) || compopt -o default
  mapfile -t COMPREPLY < <(printf %s "$offers" | cut -f 1)
}
complete -F _hubtether hubtether
)sh"},
                                                          {"zsh", R"sh(#compdef hubtether
_hubtether() {
  local answer
  answer=$(${(Q)words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null) || { _files; return }
  local -a described=(${${(f)answer}/$'\t'/:})
  _describe hubtether described
}
if [[ $funcstack[1] == _hubtether ]]; then _hubtether; else compdef _hubtether hubtether; fi
)sh"},
                                                          {"fish", R"sh(function __hubtether_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null; or __fish_complete_path "$current"
end
complete -c hubtether -f -a '(__hubtether_complete)'
)sh"}};
  return scripts;
}

bool print_completions(const CLI::App& app, const std::vector<std::string>& words) {
  const CLI::App *command = &app, *parent = &app;  // after `help`, the next word is again a command of the program
  const CLI::Option* awaiting = nullptr;           // its value
  std::string config_path = config::default_path;
  for (const std::string& word : words | std::views::take(words.size() - 1)) {
    if (word == "=") continue;  // bash splits --config=FILE
    if (awaiting != nullptr) {
      if (awaiting->check_lname("config")) config_path = word;
      awaiting = nullptr;
    } else if (const CLI::Option* option = command->get_option_no_throw(word)) {
      if (option->nonpositional() && option->get_items_expected_max() > 0) awaiting = option;
    }
    for (const CLI::App* child : listed_commands(*parent)) {
      if (child->get_name() != word) continue;
      if (command->get_name() != "help") command = child;
      if (word != "help") parent = child;
      if (word == "fleet") config_path = fleet::default_path;
    }
  }

  Offers offers;
  if (awaiting != nullptr) {
    if (awaiting->get_type_name() == "FILE" || awaiting->get_type_name() == "DIR") return false;
    offer_values(*awaiting, config_path, offers);
  } else {
    for (const CLI::App* child : listed_commands(*parent)) offers[child->get_name()] = child->get_description();
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_positional()) offer_values(*option, config_path, offers);
      if (option->nonpositional() && words.back().starts_with('-'))
        offers[option->get_name()] = option->get_description();
    }
  }
  for (const auto& [offer, meaning] : offers) {
    if (offer.starts_with(words.back())) std::puts((printable(offer) + "\t" + meaning).c_str());
  }
  return true;
}

}  // namespace hubtether::cli
