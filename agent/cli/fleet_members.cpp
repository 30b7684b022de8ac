// `fleet enroll` and `fleet remove`.
#include "commands.h"
#include "hubtether/admin/fleet.h"
#include "output.h"

namespace hubtether::cli {

Task<int> fleet_enroll(admin::FleetSession& session, const Options& options) {
  const auto config = session.file.config_for(options.worker);
  if (!config) co_return complain(misuse, config.error().message);
  const auto lifetime = parse_duration(options.token_lifetime);
  if (!lifetime || *lifetime < 10min || *lifetime > 24h * 3650)
    co_return complain(misuse, "--token-lifetime: expected a duration from 10m to 87600h");
  const auto enrolled =
      co_await enroll(session, *config, options.out, std::chrono::floor<std::chrono::seconds>(*lifetime));
  if (!enrolled) co_return complain(misuse, enrolled.error().message);
  const int status = conclude(session, options,
                              {{"worker", options.worker},
                               {"hubs", enrolled->hubs},
                               {"follows", enrolled->follows ? Json(*enrolled->follows) : Json()},
                               {"files", enrolled->files}});
  co_return enrolled->is_misconfigured ? misuse : status;
}

Task<int> fleet_remove(admin::FleetSession& session, const Options& options) {
  const auto config = session.file.config_for(options.worker);
  if (!config) co_return complain(misuse, config.error().message);
  const auto removed = co_await remove_worker(session, *config);
  std::string summary = "found nothing that was enrolled for " + options.worker;
  for (const auto& [cluster, count] : removed) {
    if (count == 0) continue;
    session.tell(admin::Notice::step, cluster + ": deleted " + counted(count, "object"));
    summary = options.worker +
              " is removed; stop its agent. Its synced objects, its sources on the hubs and all namespaces stay";
  }
  if (session.errors.empty()) session.tell(admin::Notice::step, summary);
  co_return conclude(session, options, {{"worker", options.worker}, {"deleted", removed}});
}

}  // namespace hubtether::cli
