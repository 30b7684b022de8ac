// `fleet enroll`.
#include <fmt/core.h>

#include <filesystem>

#include "commands.h"
#include "hubtether/admin/fleet.h"
#include "hubtether/admin/fleet_update.h"
#include "hubtether/fleet/enrollment.h"
#include "output.h"

namespace hubtether::cli {
namespace {

using admin::Enrolled;

Json enrolled_json(const Enrolled& enrolled) {
  return {{"hubs", enrolled.hubs},
          {"follows", enrolled.follows ? Json(*enrolled.follows) : Json()},
          {"mayBeOffSeconds", enrolled.may_be_off_for ? Json(*enrolled.may_be_off_for / 1s) : Json()},
          {"files", enrolled.files}};
}

Json enrollments_json(const std::vector<Enrolled>& all) {
  Json result = Json::object();
  if (all.size() == 1) {
    result = enrolled_json(all[0]);
    result["worker"] = all[0].worker;
  }
  for (const Enrolled& each : all)
    result["workers"].emplace_back(enrolled_json(each)).update({{"name", each.worker}, {"ok", each.is_complete()}});
  return result;
}

void print_enrolled(const Enrolled& enrolled) {
  print_line(fmt::format("{} is enrolled{}. Its files, which hold credentials, are in {}", enrolled.worker,
                         enrolled.follows ? ", to follow " + *enrolled.follows : "", enrolled.folder));
  if (const auto& grace = enrolled.may_be_off_for) {
    print_line(
        fmt::format("  By the tokens that it was given, it may be off or cut off for {}; after that, enroll it again",
                    *grace >= 48h ? counted(*grace / 24h, "day") : format_duration(*grace)));
  }
}

void print_steps_on_site(const std::string& ns) {
  print_line("On site, in a copy of the worker's folder, and with kubectl set to the worker's cluster:");
  print_line(fmt::format("  kubectl apply -f {}", fleet::manifests_file));
  print_line("Then, for a DaemonSet:");
  print_line(
      fmt::format("  helm --namespace {} upgrade --install hubtether CHART --values {} --set image.repository=IMAGE",
                  ns, fleet::values_file));
  print_line("Or, for systemd:");
  print_line(fmt::format("  sh {}  # writes {}, with a token of the agent's account", fleet::kubeconfig_script,
                         fleet::kubeconfig_file));
  print_line(fmt::format("  tar -c --exclude {} --owner root --group hubtether --mode g+rX . |", fleet::values_file));
  print_line("    sudo tar -C /etc/hubtether -x --no-overwrite-dir");
  print_line("  sudo systemctl enable --now hubtether");
}

void print_enrollments(const std::vector<Enrolled>& all, const std::vector<config::Config>& configs,
                       const Options& options) {
  bool has_files = false;
  for (const Enrolled& each : all) {
    if (!each.files.empty()) print_enrolled(each);
    has_files |= !each.files.empty();
  }
  if (!has_files) return;
  const std::string ns = configs.front().worker.ns == configs.back().worker.ns ? configs[0].worker.ns : "NAMESPACE";
  if (options.hubs_only) return print_steps_on_site(ns);
  const std::filesystem::path folder = std::filesystem::path(options.out) / (all.size() > 1 ? "WORKER" : "");
  print_line("  systemd: install them in /etc/hubtether, for the group hubtether to read, and start the service");
  print_line(fmt::format("  Helm:    install the chart in the namespace {} with --values {}", ns,
                         (folder / fleet::values_file).string()));
}

Task<int> enroll_rights(admin::FleetSession& session, const Options& options) {
  const admin::WorkerChoice choice{{options.to_enroll.begin(), options.to_enroll.end()}};
  const std::vector<std::string> renewed = co_await renew_rights(session, choice);
  session.tell(admin::Notice::step, "the roles of " + counted(renewed.size(), "worker") + " are up to date");
  co_return conclude(session, options, {{"renewed", renewed}});
}

}  // namespace

Task<int> fleet_enroll(admin::FleetSession& session, const Options& options) {
  if (options.rights_only) co_return co_await enroll_rights(session, options);
  std::vector<config::Config> configs;
  for (const std::string& worker : options.to_enroll) {
    auto config = session.file.config_for(worker);
    if (!config) co_return complain(misuse, config.error().message);
    if (std::ranges::count(options.to_enroll, worker) > 1) co_return complain(misuse, worker + " is named twice");
    configs.push_back(std::move(*config));
  }
  if (configs.empty()) co_return complain(misuse, "expected the names of workers");
  if (options.out.empty()) co_return complain(misuse, "--out: expected a folder");
  const auto lifetime = token_lifetime_of(options);
  if (!lifetime) co_return complain(misuse, lifetime.error().message);
  const auto edits = fleet::parse_edits(options.labels, options.values);
  if (!edits) co_return complain(misuse, edits.error().message);
  const admin::EnrollOptions asked{.folder = options.out,
                                   .key_file = options.key_file(),
                                   .token_lifetime = lifetime->value_or(admin::default_token_lifetime),
                                   .edits = *edits,
                                   .replace = options.replace,
                                   .hubs_only = options.hubs_only};
  const auto outcome = co_await enroll(session, configs, asked);
  if (!outcome) co_return complain(misuse, outcome.error().message);
  if (!options.json()) print_enrollments(outcome->workers, configs, options);
  std::vector<std::string> failed;
  for (const Enrolled& each : outcome->workers) {
    if (!each.is_complete()) failed.push_back(each.worker);
  }
  if (configs.size() > 1 && !failed.empty())
    session.error(
        fmt::format("{} of {} failed: {}", failed.size(), counted(configs.size(), "worker"), some_of(failed)));
  const int status = conclude(session, options, enrollments_json(outcome->workers));
  co_return outcome->is_misconfigured ? misuse : status;
}

}  // namespace hubtether::cli
