#include "hubtether/core/text.h"
#include "manual.h"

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

}  // namespace

void print_man_page(const CLI::App& app) {
  std::fputs((man_opening + man_sections(app, "") + man_closing).c_str(), stdout);
}

}  // namespace hubtether::cli
