#include "manual.h"

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/fleet_file.h"

namespace hubtether::cli {
namespace {

constexpr const char* man_opening = R"(.TH HUBTETHER 1 "" "hubtether )" HUBTETHER_VERSION R"(" "User Commands"
.SH NAME
hubtether \- keep a Kubernetes worker cluster in sync with the hub that is Active
.SH SYNOPSIS
\fBhubtether\fP \fIcommand\fP [\fIoptions\fP]
.SH DESCRIPTION
The agent reads this worker's record on every configured hub, follows the hub that names itself with the newest date,
and syncs objects from it. After a promotion it switches, and holds what the new hub lacks or has older.
SIGHUP reads the config again. SIGTERM hands over the Lease, and deletes nothing.
.SH COMMANDS
)";

constexpr const char* man_closing = R"(.SH EXIT STATUS
0 if all is well, 1 for a finding or a failure, 2 for bad usage or a bad config.
.SH SEE ALSO
The guides in \fI/usr/share/doc/hubtether/\fP, which also describe the config, the environment and the files.
)";

// One line of text, with nothing in it that roff would act on.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char each : text) line += each == '-' ? "\\-" : each == '\\' ? "\\e" : std::string(1, each);
  return line + "\n";
}

std::string man_sections(const CLI::App& parent, const std::string& path) {
  std::string page;
  for (const CLI::App* command : listed_commands(parent)) {
    page += ".SS " + roff(path + command->get_name()) + roff(command->get_description() + ".");
    for (const CLI::Option* option : command->get_options()) {
      const bool has_value = option->nonpositional() && option->get_items_expected_max() > 0;
      page += ".TP\n.B " + roff(option->get_name(true, true) + (has_value ? " " + option->get_type_name() : ""));
      page += roff(option->get_description());
    }
    const std::string examples = command->get_footer();
    page += ".PP\n.nf\n";
    for (const std::string_view line : split(examples, '\n')) page += roff(line);
    page += ".fi\n" + man_sections(*command, path + command->get_name() + " ");
  }
  return page;
}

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

void print_man_page(const CLI::App& app) {
  std::fputs((man_opening + man_sections(app, "") + man_closing).c_str(), stdout);
}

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
