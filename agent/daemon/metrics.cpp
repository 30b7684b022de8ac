// The status and the counters as Prometheus text. docs/monitoring.md describes them.
#include "hubtether/core/exposition.h"
#include "hubtether/core/log.h"
#include "hubtether/daemon/status.h"
#include "hubtether/runtime/runtime.h"

namespace hubtether::daemon {
namespace {

void add_instance(Exposition& out, const Status& status) {
  out.family("build_info", "The version of this agent.");
  out.sample(1, {{"version", HUBTETHER_VERSION}});
  out.single("leader", "Whether this instance holds the Lease.", status.leader);
  out.single("ready", "Whether /readyz answers 200.", !status.unready_reason());
  out.single("config_reload_success", "Whether the config file was valid when last read.", status.config_error.empty());
  out.single("state_readable", "Whether the stored state could be read.", status.state_error.empty());
  out.family("phase", "1 for the current phase.");
  for (int index = 0; index < election::phase_count; ++index) {
    const auto phase = static_cast<election::Phase>(index);
    out.sample(phase == status.phase, {{"phase", std::string(to_string(phase))}});
  }
  out.single("pinned", "Whether a pin overrides the election.", status.pin.has_value());
  out.single("paused", "Whether an operator or the config has paused this worker.", status.paused);
  out.single("split_brain", "Whether several reachable hubs name themselves.", status.split_brain);
  out.single("freeze_age_seconds", "How long the freeze has lasted; 0 if there is none.",
             status.frozen_since ? std::max(to_seconds(runtime::wall_time() - *status.frozen_since), 0.0) : 0);
}

void add_worker(Exposition& out, const CredentialStatus& credential) {
  out.family("worker_credential_expiry_timestamp_seconds",
             "When the token or client certificate for the worker expires.");
  if (credential.expires) out.sample(*credential.expires, {});
  out.single("worker_credential_renews", "Whether that credential is replaced without an operator.", credential.renews);
  out.single("worker_credential_renewal_failing", "Whether the agent fails to renew or to store the worker's token.",
             !credential.renewal_error.empty());
}

void add_hubs(Exposition& out, const std::vector<HubStatus>& hubs) {
  const auto foreseen = [](auto count) {
    return [count](const HubStatus& hub) { return hub.forecast ? std::optional(*hub.forecast.*count) : std::nullopt; };
  };
  out.family("hub_verdict", "1 for each hub's current verdict.");
  for (const HubStatus& hub : hubs) {
    for (int index = 0; index < election::verdict_count; ++index) {
      const auto verdict = static_cast<election::HubVerdict>(index);
      out.sample(verdict == hub.judgement.verdict, {{"hub", hub.name}, {"verdict", std::string(to_string(verdict))}});
    }
  }
  out.each("hub_probe_duration_seconds", "How long the latest read of the record took.", hubs, "hub",
           &HubStatus::probe_seconds);
  out.each("standby_changes", "Objects that would change if this hub took over now.", hubs, "hub",
           foreseen(&report::Forecast::changes));
  out.each("standby_rollbacks", "Of those, the objects for which this hub has older content.", hubs, "hub",
           foreseen(&report::Forecast::rollbacks));
  out.each("standby_prunes", "Of those, the objects for which this hub has no source.", hubs, "hub",
           foreseen(&report::Forecast::prunes));
  out.each("credential_expiry_timestamp_seconds", "When the hub's token or client certificate expires.", hubs, "hub",
           [](const HubStatus& hub) { return hub.credential.expires; });
  out.each("credential_renews", "Whether that credential is replaced without an operator.", hubs, "hub",
           [](const HubStatus& hub) { return hub.credential.renews; });
  out.each("credential_renewal_failing", "Whether the agent fails to renew or to store the hub's token.", hubs, "hub",
           [](const HubStatus& hub) { return !hub.credential.renewal_error.empty(); });
  out.each("hub_sources_readable", "Whether every rule can read its sources on the hub.", hubs, "hub",
           &HubStatus::sources_readable);
  out.each("report_failing", "Whether the latest report to the hub failed.", hubs, "hub", [](const HubStatus& hub) {
    return hub.report_error ? std::optional(!hub.report_error->empty()) : std::nullopt;
  });
  out.each("ca_expiry_timestamp_seconds", "When the last certificate of the hub's CA bundle expires.", hubs, "hub",
           &HubStatus::ca_expires);
}

void add_rules(Exposition& out, const std::vector<RuleStatus>& rules) {
  out.family("objects", "Objects by rule and state.");
  for (const RuleStatus& rule : rules) {
    for (const plan::State state : plan::all_states) {
      out.sample(rule.report.count(state), {{"rule", rule.name}, {"state", std::string(to_string(state))}});
    }
  }
  out.each("unhealthy_objects", "Synced objects that are not ready.", rules, "rule",
           [](const RuleStatus& rule) { return rule.report.unhealthy; });
  out.each("incomplete_objects", "Synced objects that lack fields which their cluster does not know.", rules, "rule",
           [](const RuleStatus& rule) { return rule.report.incomplete; });
  out.each("rollback_holds", "Held objects for which the followed hub has older content.", rules, "rule",
           [](const RuleStatus& rule) { return rule.report.rollbacks; });
  out.each("timed_holds", "Held objects that are pruned or rolled back when a timer runs out.", rules, "rule",
           [](const RuleStatus& rule) { return rule.report.timed; });
  out.each("fights", "Objects that something else keeps changing.", rules, "rule",
           [](const RuleStatus& rule) { return rule.report.fights; });
  out.each("last_sync_timestamp_seconds", "When the rule was last wholly in sync.", rules, "rule",
           &RuleStatus::last_sync);
}

void add_counters(Exposition& out, const Counters& counters) {
  out.single("switches_total", "Changes of hub.", counters.switches);
  out.single("switch_duration_seconds", "From the latest switch's decision to its last write.",
             counters.switch_seconds);
  out.single("log_lines_dropped_total", "Log lines that standard error had no room for.", log::dropped_lines());
  out.family("hub_probes_total", "Reads of the record.");
  for (const auto& [key, count] : counters.probes) out.sample(count, {{"hub", key.first}, {"result", key.second}});
  out.family("renderings_total", "Sources and reports rendered by the rules other than mirror, for all hubs.");
  out.sample(counters.renderings);
  out.family("writes_total", "Successful writes of the sync rules.");
  for (const auto& [verb, count] : counters.writes) out.sample(count, {{"verb", verb}});
  out.family("relocations_completed_total", "Relocations seen to complete.");
  for (const auto& [name, count] : counters.relocations_completed) out.sample(count, {{"cluster_relocate", name}});
  out.family("relocations_aborted_total", "Relocations seen to be given up.");
  for (const auto& [key, count] : counters.relocations_aborted)
    out.sample(count, {{"cluster_relocate", key.first}, {"reason", key.second}});
}

}  // namespace

std::string metrics_text(const Status& status, const Counters& counters) {
  Exposition out;
  add_instance(out, status);
  add_worker(out, status.worker_credential);
  if (status.leader) {
    add_hubs(out, status.hubs);
    std::vector<RuleStatus> rules = status.rules;
    if (status.publish) rules.push_back(*status.publish);
    add_rules(out, rules);
    out.single("leftover_objects", "Objects of the agent's that no rule can own any more.", status.leftovers);
    out.single("update_refused", "Whether a hub has an update that this worker refuses.",
               status.updates && !status.updates->refusal.empty());
    out.single("kept_sources", "Applications and sets that are kept because a standby lacks them.", status.kept.count);
    out.single("kept_sources_stored", "Whether all of those would outlast a restart.", status.kept.error.empty());
  }
  add_counters(out, counters);
  return out.take();
}

}  // namespace hubtether::daemon
