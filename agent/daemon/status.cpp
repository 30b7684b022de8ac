// The status, and its JSON both ways. docs/monitoring.md describes the fields.
#include "hubtether/daemon/status.h"

#include <numeric>

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_note_size = std::size_t{32} << 10;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::optional<WallTime>& time) { return time ? Json(format_time(*time)) : Json(); }
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <typename Enum>
Enum named(const std::string& name, int count, Enum fallback) {
  for (int value = 0; value < count; ++value) {
    if (to_string(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  return fallback;
}

std::size_t count_in(const Json& value) { return static_cast<std::size_t>(std::max<std::int64_t>(integer(value), 0)); }
std::optional<WallTime> time_in(const Json& value) { return parse_time(text(value)); }

Json credential_json(const CredentialStatus& credential) {
  return {{"credentialExpires", or_null(credential.expires)},
          {"credentialRenews", credential.renews},
          {"renewalError", or_null(credential.renewal_error)}};
}

Json hub_json(const HubStatus& hub) {
  const auto foreseen = [&](auto count) { return hub.forecast ? Json(*hub.forecast.*count) : Json(); };
  Json json = {{"name", hub.name},
               {"verdict", to_string(hub.judgement.verdict)},
               {"detail", hub.judgement.detail},
               {"warnings", hub.warnings},
               {"probeSeconds", or_null(hub.probe_seconds)},
               {"wouldChange", foreseen(&report::Forecast::changes)},
               {"wouldRollBack", foreseen(&report::Forecast::rollbacks)},
               {"wouldPrune", foreseen(&report::Forecast::prunes)},
               {"sourcesReadable", hub.sources_readable},
               {"sourcesError", or_null(hub.sources_error)},
               {"reportError", or_null(hub.report_error.value_or(""))},
               {"mailboxError", or_null(hub.mailbox_error)},
               {"credentialRejected", or_null(hub.credential_rejected)},
               {"caExpires", or_null(hub.ca_expires)}};
  json.update(credential_json(hub.credential));
  return json;
}

HubStatus hub_in(const Json& json) {
  HubStatus hub{
      .name = text_at(json, "name"),
      .judgement = {election::parse_verdict(text_at(json, "verdict")).value_or(election::HubVerdict::Unreachable),
                    text_at(json, "detail")},
      .credential = {time_in(at(json, "credentialExpires")), is_true(at(json, "credentialRenews")),
                     text_at(json, "renewalError")},
      .ca_expires = time_in(at(json, "caExpires")),
      .credential_rejected = time_in(at(json, "credentialRejected")),
      .sources_readable = is_true(at(json, "sourcesReadable")),
      .sources_error = text_at(json, "sourcesError"),
      .report_error = text_at(json, "reportError"),
      .mailbox_error = text_at(json, "mailboxError")};
  for (const Json& warning : elements(at(json, "warnings"))) hub.warnings.push_back(text(warning));
  if (const Json& seconds = at(json, "probeSeconds"); seconds.is_number()) hub.probe_seconds = seconds.get<double>();
  if (const Json& count = at(json, "wouldChange"); count.is_number()) {
    hub.forecast = {count_in(count), count_in(at(json, "wouldRollBack")), count_in(at(json, "wouldPrune"))};
  }
  return hub;
}

Json rule_json(const RuleStatus& rule) {
  const report::RuleReport& report = rule.report;
  Json json = {{"name", rule.name},
               {"objects", std::reduce(report.counts.begin(), report.counts.end())},
               {"fights", report.fights},
               {"unhealthy", report.unhealthy},
               {"incomplete", report.incomplete},
               {"skipped", report.skipped},
               {"rollbacks", report.rollbacks},
               {"timed", report.timed},
               {"error", or_null(report.error)},
               {"lastSync", or_null(rule.last_sync)},
               {"problems", Json::array()},
               {"apps", Json::array()}};
  for (const AppStatus& app : report.apps) json["apps"].push_back(app.to_json());
  for (const plan::State state : plan::all_states) json[std::string(to_string(state))] = report.count(state);
  for (const report::Problem& problem : report.problems) {
    json["problems"].push_back(
        {{"object", problem.object}, {"state", to_string(problem.state)}, {"message", problem.message}});
  }
  return json;
}

RuleStatus rule_in(const Json& json) {
  RuleStatus rule{.name = text_at(json, "name"),
                  .report = {.fights = count_in(at(json, "fights")),
                             .unhealthy = count_in(at(json, "unhealthy")),
                             .incomplete = count_in(at(json, "incomplete")),
                             .skipped = count_in(at(json, "skipped")),
                             .rollbacks = count_in(at(json, "rollbacks")),
                             .timed = count_in(at(json, "timed")),
                             .error = text_at(json, "error")},
                  .last_sync = time_in(at(json, "lastSync"))};
  for (const plan::State state : plan::all_states) {
    rule.report.counts.at(static_cast<std::size_t>(state)) = count_in(at(json, to_string(state)));
  }
  for (const Json& problem : elements(at(json, "problems"))) {
    rule.report.problems.push_back({text_at(problem, "object"),
                                    named(text_at(problem, "state"), plan::listed_states, plan::State::failed),
                                    text_at(problem, "message")});
  }
  for (const Json& app : elements(at(json, "apps"))) rule.report.apps.push_back(AppStatus::from_json(app));
  return rule;
}

// The fields that are the same on every instance.
Json shared_json(const Status& status) {
  Json json = {{"phase", to_string(status.phase)},
               {"active", or_null(status.active)},
               {"reason", status.reason},
               {"synced", status.synced},
               {"splitBrain", status.split_brain},
               {"pin", nullptr},
               {"paused", status.paused},
               {"pausedUntil", or_null(status.paused_until)},
               {"leftovers", status.leftovers},
               {"keptSources", status.kept.count},
               {"keptError", or_null(status.kept.error)},
               {"frozenSince", or_null(status.frozen_since)},
               {"stateError", or_null(status.state_error)},
               {"updates", status.updates ? status.updates->to_json() : Json()},
               {"hubs", Json::array()},
               {"sync", Json::array()},
               {"switches", Json::array()}};
  if (status.pin) json["pin"] = {{"hub", status.pin->hub}, {"until", format_time(status.pin->until)}};
  for (const HubStatus& hub : status.hubs) json["hubs"].push_back(hub_json(hub));
  for (const RuleStatus& rule : status.rules) json["sync"].push_back(rule_json(rule));
  if (status.publish) json["publish"] = rule_json(*status.publish);
  for (const state::Switch& change : status.switches) json["switches"].push_back(to_json(change));
  return json;
}

}  // namespace

CredentialStatus status_of(const kube::Credentials& credentials, bool renewed) {
  return {credentials.credential_expiry(), renewed || credentials.has_plugin(), credentials.renewal_error};
}

std::optional<std::string> Status::unready_reason() const {
  if (!leader && holder) return std::nullopt;
  if (phase == election::Phase::Searching) return "Searching: " + reason;
  if (phase == election::Phase::Frozen || synced) return std::nullopt;
  for (const RuleStatus& rule : rules) {
    if (!rule.report.error.empty()) return "rule " + rule.name + ": " + rule.report.error;
  }
  return "the first pass is under way";
}

Json to_json(const Status& status) {
  Json json = shared_json(status);
  json["leader"] = status.leader;
  json["holder"] = or_null(status.holder);
  json["worker"] = credential_json(status.worker_credential);
  json["version"] = HUBTETHER_VERSION;
  json["configError"] = or_null(status.config_error);
  return json;
}

// Every other instance receives this with each renewal, so it stays small.
std::string to_note(Status status) {
  if (std::string whole = dump(shared_json(status)); whole.size() <= max_note_size) return whole;
  for (RuleStatus& rule : status.rules) {
    rule.report.problems.clear();
    rule.report.apps.clear();
  }
  return dump(shared_json(status));
}

std::optional<Status> from_note(std::string_view note) {
  const Json json = parse_json(note).value_or(Json());
  if (!json.contains("phase")) return std::nullopt;
  Status status{.phase = named(text_at(json, "phase"), election::phase_count, election::Phase::Searching),
                .reason = text_at(json, "reason"),
                .synced = is_true(at(json, "synced")),
                .split_brain = is_true(at(json, "splitBrain")),
                .paused = is_true(at(json, "paused")),
                .paused_until = time_in(at(json, "pausedUntil")),
                .frozen_since = time_in(at(json, "frozenSince")),
                .state_error = text_at(json, "stateError"),
                .leftovers = count_in(at(json, "leftovers")),
                .kept = {count_in(at(json, "keptSources")), text_at(json, "keptError")},
                .updates = UpdateStatus::from_json(at(json, "updates"))};
  if (at(json, "active").is_string()) status.active = text_at(json, "active");
  if (const auto until = time_in(at(json, "pin", "until"))) status.pin = {text_at(json, "pin", "hub"), *until};
  for (const Json& hub : elements(at(json, "hubs"))) status.hubs.push_back(hub_in(hub));
  for (const Json& rule : elements(at(json, "sync"))) status.rules.push_back(rule_in(rule));
  if (at(json, "publish").is_object()) status.publish = rule_in(at(json, "publish"));
  for (const Json& change : elements(at(json, "switches"))) {
    status.switches.push_back({time_in(at(change, "at")).value_or(WallTime{}), text_at(change, "from"),
                               text_at(change, "to"), text_at(change, "reason")});
  }
  return status;
}

}  // namespace hubtether::daemon
