#include "hubtether/hub/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>

#include "hubtether/core/text.h"

namespace hubtether::hub {
namespace {

constexpr std::size_t max_report_size = std::size_t{64} << 10, max_hubs = 16;
constexpr std::size_t max_name = 63, max_sentence = 300, max_examples = 3, max_apps = 1000, max_authorities = 200;
constexpr int max_report_depth = 8;

Json text_or_null(const std::string& value) { return value.empty() ? Json() : Json(shorten(value, max_sentence)); }
Json date_or_null(const std::optional<WallTime>& time) { return time ? Json(format_time(*time)) : Json(); }

std::string name_at(const Json& json, const char* key) { return shorten(text_at(json, key), max_name); }
std::string sentence_at(const Json& json, const char* key) { return shorten(text_at(json, key), max_sentence); }
std::size_t count_at(const Json& json, const char* key) {
  return static_cast<std::size_t>(std::clamp<std::int64_t>(integer(at(json, key)), 0, INT32_MAX));
}

template <typename Names, typename Text>
std::vector<std::string> examples_of(const Names& names, Text text_of) {
  std::vector<std::string> examples;
  for (const auto& name : names | std::views::take(max_examples)) examples.push_back(shorten(text_of(name), 200));
  return examples;
}

std::vector<std::string> examples_at(const Json& json, const char* key) {
  return examples_of(elements(at(json, key)), [](const Json& name) { return text(name); });
}

Json reasons_to_json(const std::vector<WorkerReport::Reason>& reasons) {
  Json json = Json::array();
  for (const auto& [rule, object, state, message] : reasons | std::views::take(max_reasons)) {
    json.push_back(
        {{"rule", rule}, {"object", text_or_null(object)}, {"state", state}, {"message", text_or_null(message)}});
  }
  return json;
}

std::vector<WorkerReport::Reason> reasons_from_json(const Json& json) {
  std::vector<WorkerReport::Reason> reasons;
  for (const Json& each : elements(json) | std::views::take(max_reasons))
    reasons.push_back(
        {name_at(each, "rule"), sentence_at(each, "object"), name_at(each, "state"), sentence_at(each, "message")});
  return reasons;
}

Json hub_to_json(const WorkerReport::Hub& hub) {
  const auto foreseen = [&](auto count) { return hub.forecast ? Json(*hub.forecast.*count) : Json(); };
  const auto named = [&](auto names) {
    return hub.forecast ? Json(examples_of(*hub.forecast.*names, std::identity())) : Json();
  };
  std::vector<std::string> authorities = hub.authorities;
  authorities.resize(std::min(authorities.size(), max_authorities));
  return {{"name", hub.settings.name},
          {"endpoint", hub.settings.endpoint},
          {"identity", text_or_null(hub.settings.identity)},
          {"verdict", hub.verdict},
          {"sourcesReadable", hub.sources_readable},
          {"detail", text_or_null(hub.detail)},
          {"reportError", text_or_null(hub.report_error)},
          {"mailboxError", text_or_null(hub.mailbox_error)},
          {"authorities", authorities},
          {"generation", hub.generation},
          {"wouldChange", foreseen(&WorkerReport::Forecast::changes)},
          {"wouldRollBack", foreseen(&WorkerReport::Forecast::rollbacks)},
          {"wouldPrune", foreseen(&WorkerReport::Forecast::prunes)},
          {"lacks", foreseen(&WorkerReport::Forecast::lacks)},
          {"firstOlder", named(&WorkerReport::Forecast::first_older)},
          {"firstLacking", named(&WorkerReport::Forecast::first_lacking)}};
}

WorkerReport::Hub hub_from_json(const Json& json) {
  WorkerReport::Hub hub{
      .settings = {name_at(json, "name"), sentence_at(json, "endpoint"), sentence_at(json, "identity")},
      .verdict = name_at(json, "verdict"),
      .sources_readable = is_true(at(json, "sourcesReadable")),
      .detail = sentence_at(json, "detail"),
      .report_error = sentence_at(json, "reportError"),
      .mailbox_error = sentence_at(json, "mailboxError"),
      .generation = serial_in(at(json, "generation"))};
  for (const Json& id : elements(at(json, "authorities")) | std::views::take(max_authorities))
    hub.authorities.push_back(shorten(text(id), max_name));
  if (at(json, "wouldChange").is_number()) {
    const char* lacks = at(json, "lacks").is_number() ? "lacks" : "wouldPrune";  // all that an older agent tells
    hub.forecast = {count_at(json, "wouldChange"), count_at(json, "wouldRollBack"), count_at(json, "wouldPrune"),
                    count_at(json, lacks),         examples_at(json, "firstOlder"), examples_at(json, "firstLacking")};
  }
  return hub;
}

WorkerReport report_from_json(const Json& json) {
  WorkerReport report{.phase = name_at(json, "phase"),
                      .active = name_at(json, "active"),
                      .reason = sentence_at(json, "reason"),
                      .pin = name_at(json, "pin"),
                      .stopped = is_true(at(json, "stopped")),
                      .split_brain = is_true(at(json, "splitBrain")),
                      .objects = count_at(json, "objects"),
                      .pending = count_at(json, "pending"),
                      .failed = count_at(json, "failed"),
                      .held = count_at(json, "held"),
                      .unhealthy = count_at(json, "unhealthy"),
                      .credential_expires = parse_time(text_at(json, "credentialExpires")),
                      .renewal_error = sentence_at(json, "renewalError"),
                      .newest_claim = parse_time(text_at(json, "newestClaim")),
                      .elected = name_at(json, "elected"),
                      .version = name_at(json, "version"),
                      .config_error = sentence_at(json, "configError"),
                      .leftovers = count_at(json, "leftovers"),
                      .holds_id = name_at(json, "holdsId"),
                      .kept_sources = count_at(json, "keptSources"),
                      .kept_error = sentence_at(json, "keptError"),
                      .updates = UpdateStatus::from_json(at(json, "updates"))};
  if (at(json, "answers").is_array()) report.answers.emplace();
  for (const Json& answer : elements(at(json, "answers")) | std::views::take(max_answers))
    report.answers->push_back(RequestAnswer::from_json(answer));
  if (at(json, "reasons").is_array()) report.reasons = reasons_from_json(at(json, "reasons"));
  if (at(json, "apps").is_array()) report.apps.emplace();
  for (const Json& app : elements(at(json, "apps")) | std::views::take(max_apps))
    report.apps->push_back(AppStatus::from_json(app));
  for (const Json& hub : elements(at(json, "hubs"))) report.hubs.push_back(hub_from_json(hub));
  return report;
}

// A worker's clock may be wrong, and must not make it look alive or silent.
std::optional<WallTime> stored_at(const Json& lease) {
  for (const Json& entry : elements(at(lease, "metadata", "managedFields"))) {
    if (text_at(entry, "manager") == marks::field_manager && at(entry, "fieldsV1", "f:spec").contains("f:renewTime"))
      return parse_time(text_at(entry, "time"));
  }
  return std::nullopt;
}

}  // namespace

const AppStatus* WorkerReport::find_app(const std::string& rule, const std::string& name) const {
  if (!apps) return nullptr;
  const auto found =
      std::ranges::find_if(*apps, [&](const AppStatus& app) { return app.rule == rule && app.name == name; });
  return found == apps->end() ? nullptr : &*found;
}

const WorkerReport::Hub* WorkerReport::find_hub(const std::string& name) const {
  const auto found = std::ranges::find_if(hubs, [&](const Hub& hub) { return hub.settings.name == name; });
  return found == hubs.end() ? nullptr : &*found;
}

WorkerReport WorkerReport::essence() const {
  WorkerReport report = *this;
  const auto blur = [](std::string& error) { error = error.empty() ? "" : "some error"; };
  blur(report.renewal_error);
  blur(report.kept_error);
  report.kept_sources = 0;  // it moves with each change, until the standby has that too
  for (Hub& hub : report.hubs) {
    blur(hub.detail);
    blur(hub.report_error);
    blur(hub.mailbox_error);
  }
  // A soak ends only at a report, as a dead worker's last one says healthy too. So there is one after 1, 2, 4 ... 64 s.
  for (AppStatus& app : report.apps ? std::span(*report.apps) : std::span<AppStatus>()) {
    if (app.healthy_seconds) app.healthy_seconds = std::bit_floor(std::min<std::uint64_t>(*app.healthy_seconds, 64));
  }
  if (!report.reasons) return report;
  for (Reason& each : *report.reasons) {
    if (each.object.empty()) blur(each.message);
  }
  return report;
}

Json to_json(const WorkerReport& report) {
  Json json = {{"phase", text_or_null(report.phase)},
               {"active", text_or_null(report.active)},
               {"reason", text_or_null(report.reason)},
               {"pin", text_or_null(report.pin)},
               {"stopped", report.stopped},
               {"splitBrain", report.split_brain},
               {"hubs", Json::array()},
               {"objects", report.objects},
               {"pending", report.pending},
               {"failed", report.failed},
               {"held", report.held},
               {"unhealthy", report.unhealthy},
               {"credentialExpires", date_or_null(report.credential_expires)},
               {"renewalError", text_or_null(report.renewal_error)},
               {"newestClaim", date_or_null(report.newest_claim)},
               {"elected", text_or_null(report.elected)},
               {"version", text_or_null(report.version)},
               {"reasons", report.reasons ? reasons_to_json(*report.reasons) : Json()},
               {"configError", text_or_null(report.config_error)},
               {"leftovers", report.leftovers},
               {"apps", report.apps ? Json::array() : Json()},
               {"answers", report.answers ? Json::array() : Json()},
               {"holdsId", text_or_null(report.holds_id)},
               {"keptSources", report.kept_sources},
               {"keptError", text_or_null(report.kept_error)},
               {"updates", report.updates ? report.updates->to_json() : Json()}};
  for (const RequestAnswer& answer : report.answers.value_or(std::vector<RequestAnswer>()))
    json["answers"].push_back(answer.to_json());
  for (const AppStatus& app : report.apps.value_or(std::vector<AppStatus>())) json["apps"].push_back(app.to_json());
  for (const WorkerReport::Hub& hub : report.hubs) json["hubs"].push_back(hub_to_json(hub));
  return json;
}

Json report_lease(const std::string& worker, const WorkerReport& report, WallTime now) {
  Json json = to_json(report);
  std::size_t size = dump(json).size();
  for (Json* list : {&json["reasons"], &json["apps"]}) {
    for (; !list->empty() && size > max_report_size; list->erase(list->size() - 1)) size -= dump(list->back()).size();
  }
  return {{"apiVersion", "coordination.k8s.io/v1"},
          {"kind", "Lease"},
          {"metadata", {{"name", report_name(worker)}, {"annotations", {{marks::report, dump(json)}}}}},
          {"spec",
           {{"holderIdentity", worker},
            {"leaseDurationSeconds", report_lifetime / 1s},
            {"renewTime", format_time(now, 6)}}}};
}

bool has_report(const Json& lease) { return at(lease, "metadata", "annotations").contains(marks::report); }

Result<ReceivedReport> read_report(const Json& lease) {
  const std::string& annotation = text_at(lease, "metadata", "annotations", marks::report);
  if (annotation.size() > max_report_size)
    return fail(fmt::format("its report has {} bytes, past the limit of {}", annotation.size(), max_report_size));
  const Json json = parse_json(annotation, max_report_depth).value_or(Json());
  const auto sent = parse_time(text_at(lease, "spec", "renewTime"));
  if (text_at(json, "phase").empty() || !sent) return fail("its report is malformed");
  if (elements(at(json, "hubs")).size() > max_hubs) return fail(fmt::format("its report has over {} hubs", max_hubs));
  return ReceivedReport{report_from_json(json), *sent, stored_at(lease).value_or(*sent)};
}

}  // namespace hubtether::hub
