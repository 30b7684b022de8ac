// The options that several fleet commands share.
#include "commands.h"
#include "hubtether/core/selector.h"
#include "output.h"

namespace hubtether::cli {

// A script's empty variable must not mean the whole fleet.
Result<admin::WorkerChoice> choice_of(const Options& options) {
  admin::WorkerChoice choice{.selector = std::string(trim(options.selector.value_or("")))};
  for (const std::string& list : options.workers) {
    for (const std::string_view name : split(list, ',')) choice.names.emplace(trim(name));
  }
  if (choice.names.contains("")) return fail("expected the names of workers, such as worker-1,worker-2");
  if (options.selector && choice.selector.empty()) return fail("--selector: expected labels, such as ring=canary");
  if (const auto valid = check_label_selector(choice.selector); !valid) return fail("--selector", valid.error());
  return choice;
}

Result<std::optional<Duration>> token_lifetime_of(const Options& options) {
  if (!options.token_lifetime) return std::nullopt;
  const auto lifetime = parse_duration(*options.token_lifetime);
  if (!lifetime || *lifetime < 10min || *lifetime > 24h * 3650)
    return fail("--token-lifetime: expected a duration from 10m to 87600h");
  return std::chrono::floor<std::chrono::seconds>(*lifetime);
}

std::optional<int> unless_agreed(admin::Session& session, const Options& options, const std::string& question) {
  if (options.dry_run) {
    session.tell(admin::Notice::step, "Nothing was changed. Without --dry-run, this would go ahead");
    return fine;
  }
  if (options.yes) return std::nullopt;
  if (const auto agreed = ask(question, std::ranges::count(options.files, "-") > 0); agreed != true) {
    session.error(agreed ? "nothing was changed" : "not confirmed, so nothing was changed; give --yes in a script");
    return agreed ? finding : misuse;
  }
  for (admin::Cluster& each : session.hubs) each.client().reset();  // a connection may have died meanwhile
  return std::nullopt;
}

}  // namespace hubtether::cli
