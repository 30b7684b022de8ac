#include "hubtether/daemon/status.h"

#include <fmt/core.h>

#include "hubtether/core/text.h"
#include "hubtether/election/election.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_relocation_names = 50;  // the names come from a hub, and each makes a series

class Exposition {
 public:
  using Labels = std::vector<std::pair<const char*, std::string>>;

  void family(const char* name, const char* help) {
    name_ = std::string("hubtether_") + name;
    text_ +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name_.ends_with("_total") ? "counter" : "gauge");
  }

  template <typename Number>
  void sample(Number value, const Labels& labels = {}) {
    std::vector<std::string> pairs;
    // Without control characters, JSON's quoting is Prometheus's.
    for (const auto& [label, content] : labels) pairs.push_back(label + ("=" + dump(printable(content))));
    text_ +=
        fmt::format("{}{} {}\n", name_, pairs.empty() ? "" : "{" + join(pairs, ",") + "}", static_cast<double>(value));
  }

  template <typename Number>
  void single(const char* name, const char* help, Number value) {
    family(name, help);
    sample(value);
  }

  // One sample for each entry of a list that has the field, be it a number or a time.
  void each(const char* name, const char* help, const Json& list, const char* label, const char* field) {
    family(name, help);
    for (const Json& entry : elements(list)) {
      const Labels labels{{label, text_at(entry, "name")}};
      if (at(entry, field).is_number()) sample(at(entry, field).get<double>(), labels);
      if (const auto instant = parse_instant(text_at(entry, field))) sample(instant->seconds, labels);
    }
  }

  std::string take() { return std::move(text_); }

 private:
  std::string name_, text_;
};

void add_instance(Exposition& out, const Json& status) {
  out.family("build_info", "The version of this agent.");
  out.sample(1, {{"version", HUBTETHER_VERSION}});
  out.single("leader", "Whether this instance holds the Lease.", is_true(at(status, "leader")));
  out.single("ready", "Whether /readyz answers 200.", !unready_reason(status));
  out.single("config_reload_success", "Whether the config file was valid when last read.",
             at(status, "configError").is_null());
  out.single("state_readable", "Whether the stored state could be read.", at(status, "stateError").is_null());
  out.family("phase", "1 for the current phase.");
  for (int phase = 0; phase < election::phase_count; ++phase) {
    const std::string name(to_string(static_cast<election::Phase>(phase)));
    out.sample(name == text_at(status, "phase"), {{"phase", name}});
  }
  out.single("pinned", "Whether a pin overrides the election.", !at(status, "pin").is_null());
  out.single("split_brain", "Whether several reachable hubs name themselves.", is_true(at(status, "splitBrain")));
  const auto frozen = parse_instant(text_at(status, "frozenSince"));
  out.single("freeze_age_seconds", "How long the freeze has lasted; 0 if there is none.",
             frozen ? std::max(to_seconds(Instant::now() - *frozen), 0.0) : 0);
}

void add_hubs(Exposition& out, const Json& hubs) {
  out.family("hub_verdict", "1 for each hub's current verdict.");
  for (const Json& hub : elements(hubs)) {
    for (int verdict = 0; verdict < election::verdict_count; ++verdict) {
      const std::string name(to_string(static_cast<election::Verdict>(verdict)));
      out.sample(name == text_at(hub, "verdict"), {{"hub", text_at(hub, "name")}, {"verdict", name}});
    }
  }
  out.each("hub_probe_duration_seconds", "How long the latest read of the record took.", hubs, "hub", "probeSeconds");
  out.each("standby_changes", "Objects that would change if this hub took over now.", hubs, "hub", "wouldChange");
  out.each("credential_expiry_timestamp_seconds", "When the hub's token or client certificate expires.", hubs, "hub",
           "credentialExpires");
  out.each("ca_expiry_timestamp_seconds", "When the last certificate of the hub's CA bundle expires.", hubs, "hub",
           "caExpires");
}

void add_rules(Exposition& out, const Json& rules) {
  out.family("objects", "Objects by rule and state.");
  for (const Json& rule : elements(rules)) {
    for (const char* state : {"synced", "pending", "failed", "held"}) {
      out.sample(integer(at(rule, state)), {{"rule", text_at(rule, "name")}, {"state", state}});
    }
  }
  out.each("fights", "Objects that something else keeps changing.", rules, "rule", "fights");
  out.each("last_sync_timestamp_seconds", "When the rule was last wholly in sync.", rules, "rule", "lastSync");
}

void add_counters(Exposition& out, const Counters& counters) {
  out.single("switches_total", "Changes of hub.", counters.switches);
  out.single("switch_duration_seconds", "From the latest switch's decision to its last write.",
             counters.switch_seconds);
  out.family("hub_probes_total", "Reads of the record.");
  for (const auto& [key, count] : counters.probes) out.sample(count, {{"hub", key.first}, {"result", key.second}});
  out.family("writes_total", "Successful writes of the sync rules.");
  for (const auto& [verb, count] : counters.writes) out.sample(count, {{"verb", verb}});
  out.family("relocations_completed_total", "Relocations seen to complete.");
  for (const auto& [name, count] : counters.relocations_completed) out.sample(count, {{"cluster_relocate", name}});
  out.family("relocations_aborted_total", "Relocations seen to be given up.");
  for (const auto& [key, count] : counters.relocations_aborted)
    out.sample(count, {{"cluster_relocate", key.first}, {"reason", key.second}});
}

}  // namespace

void Counters::count_relocation(const std::optional<election::Relocation>& before,
                                const std::optional<election::Relocation>& after) {
  using Stage = election::Relocation::Stage;
  if (before == after) return;
  const bool room = relocations_completed.size() + relocations_aborted.size() < max_relocation_names;
  if (before && before->stage == Stage::outgoing && (!after || after->name != before->name)) {
    const std::pair<std::string, std::string> key{before->name, after ? "new_match" : "no_match"};
    ++relocations_aborted[room || relocations_aborted.contains(key) ? key : std::pair{"(other)", key.second}];
  }
  if (after && after->stage == Stage::complete) {
    ++relocations_completed[room || relocations_completed.contains(after->name) ? after->name : "(other)"];
  }
}

Json searching_status(const std::string& reason) {
  return {{"phase", "Searching"},  {"active", nullptr},     {"reason", reason},         {"synced", false},
          {"splitBrain", false},   {"pin", nullptr},        {"frozenSince", nullptr},   {"stateError", nullptr},
          {"hubs", Json::array()}, {"sync", Json::array()}, {"switches", Json::array()}};
}

std::optional<std::string> unready_reason(const Json& status) {
  const std::string& phase = text_at(status, "phase");
  if (!is_true(at(status, "leader")) && !at(status, "holder").is_null()) return std::nullopt;
  if (phase == "Searching") return "Searching: " + text_at(status, "reason");
  if (phase == "Frozen" || is_true(at(status, "synced"))) return std::nullopt;
  for (const Json& rule : elements(at(status, "sync"))) {
    if (!text_at(rule, "error").empty()) return "rule " + text_at(rule, "name") + ": " + text_at(rule, "error");
  }
  return "the first pass is under way";
}

std::string metrics_text(const Json& status, const Counters& counters) {
  Exposition out;
  add_instance(out, status);
  if (is_true(at(status, "leader"))) {
    add_hubs(out, at(status, "hubs"));
    Json rules = at(status, "sync");
    if (at(status, "publish").is_object()) rules.push_back(at(status, "publish"));
    add_rules(out, rules);
  }
  add_counters(out, counters);
  return out.take();
}

}  // namespace hubtether::daemon
