// `status`: from the agent's port, or from the note that the holder leaves on the Lease.
#include "commands.h"
#include "hubtether/admin/agent.h"
#include "output.h"

namespace hubtether::cli {
namespace {

Cell count_in(const Json& object, const char* field, Tone if_any = Tone::plain) {
  const std::int64_t count = integer(at(object, field));
  return {at(object, field).is_null() ? "-" : std::to_string(count), count > 0 ? if_any : Tone::plain};
}

void print_summary(const Json& status) {
  const std::string& phase = text_at(status, "phase");
  Table table{{"Phase:", {phase, tone_of_phase(phase)}},
              {"Active:", at(status, "active").is_null() ? "none" : text_at(status, "active")},
              {"Reason:", text_at(status, "reason")},
              {"Lease:", is_true(at(status, "leader"))    ? "held by this instance"
                         : at(status, "holder").is_null() ? "no holder seen"
                                                          : "held by " + text_at(status, "holder")}};
  if (status.contains("reportedAt")) table.push_back({"Reported:", text_at(status, "reportedAt")});
  const auto warn = [&](const char* label, const std::string& text) {
    table.push_back({label, {text, Tone::warning}});
  };
  if (const Json& pin = at(status, "pin"); !pin.is_null())
    warn("Pin:", text_at(pin, "hub") + " until " + text_at(pin, "until"));
  if (const std::string& until = text_at(status, "pausedUntil"); is_true(at(status, "paused")))
    warn("Paused:", until.empty() ? "by the config" : "until " + until);
  if (const std::int64_t leftovers = integer(at(status, "leftovers")); leftovers > 0)
    warn("Leftovers:", std::to_string(leftovers) + ", which no rule can own any more; see `hubtether holds`");
  if (!at(status, "frozenSince").is_null()) table.push_back({"Frozen since:", text_at(status, "frozenSince")});
  if (const std::string& error = text_at(status, "worker", "renewalError"); !error.empty())
    warn("Worker token:", error);
  if (const auto updates = UpdateStatus::from_json(at(status, "updates"))) {
    table.push_back({"Config:", updates->origin()});
    if (!updates->refusal.empty()) table.push_back({"Update refused:", {updates->refusal, Tone::bad}});
  }
  if (!at(status, "configError").is_null())
    table.push_back({"Config refused:", {text_at(status, "configError"), Tone::bad}});
  print_table(table);
}

void print_hubs(const Json& status) {
  Table table{{"HUB", "VERDICT", "WOULD CHANGE", "WOULD ROLL BACK", "DETAIL"}};
  for (const Json& hub : elements(at(status, "hubs"))) {
    const std::string& verdict = text_at(hub, "verdict");
    const Tone tone = verdict == "Active"                            ? Tone::good
                      : verdict == "Standby" || verdict == "NoClaim" ? Tone::plain
                                                                     : Tone::bad;
    const Cell changes = count_in(hub, "wouldChange"), rollbacks = count_in(hub, "wouldRollBack", Tone::warning);
    table.push_back({text_at(hub, "name"), {verdict, tone}, changes, rollbacks, text_at(hub, "detail")});
    const auto warn = [&](const std::string& subject, const std::string& warning) {
      if (!warning.empty()) table.push_back({"", "", "", "", {subject + warning, Tone::warning}});
    };
    for (const Json& warning : elements(at(hub, "warnings"))) warn("warning: ", text(warning));
    if (tone == Tone::bad && verdict != "Superseded") continue;  // the verdict says why all else fails
    if (verdict != "Active") warn("warning: ", text_at(hub, "sourcesError"));
    warn("warning: cannot report: ", text_at(hub, "reportError"));
    warn("warning: ", text_at(hub, "renewalError"));
  }
  print_section(table);
}

void print_rules(const Json& status) {
  Json::array_t rules = elements(at(status, "sync"));
  if (at(status, "publish").is_object()) rules.push_back(at(status, "publish"));
  Table table{{"RULE", "OBJECTS", "PENDING", "FAILED", "HELD", "UNHEALTHY"}},
      problems{{"RULE", "OBJECT", "STATE", "WHY"}};
  const bool is_frozen = at(status, "phase") == "Frozen";
  for (const Json& rule : rules) {
    const std::string& name = text_at(rule, "name");
    table.push_back({name, count_in(rule, "objects"), count_in(rule, "pending"), count_in(rule, "failed", Tone::bad),
                     count_in(rule, "held", Tone::warning), count_in(rule, "unhealthy", Tone::warning)});
    if (!at(rule, "error").is_null())
      problems.push_back({name, "(all)", {"failed", Tone::bad}, text_at(rule, "error")});
    for (const Json& problem : elements(at(rule, "problems"))) {
      problems.push_back({name, text_at(problem, "object"), text_at(problem, "state"), text_at(problem, "message")});
    }
    std::int64_t unlisted = 0;
    for (const char* state : {"failed", "held", "unhealthy", "incomplete", "skipped"})
      unlisted += integer(at(rule, state));
    if (is_frozen) unlisted += integer(at(rule, "pending"));
    unlisted -= std::ranges::count_if(elements(at(rule, "problems")), [&](const Json& problem) {
      return is_frozen || at(problem, "state") != "pending";
    });
    if (unlisted > 0) problems.push_back({name, "and " + std::to_string(unlisted) + " more", ""});
  }
  print_section(table);
  print_section(problems);
  if (std::ranges::any_of(rules, [](const Json& rule) { return integer(at(rule, "held")) > 0; })) {
    print_line("`hubtether holds` lists every hold, and what ends it");
  }
}

void print_applications(const Json& status) {
  Table table{{"APP", "RULE", "REVISION", "STATE"}};
  for (const Json& rule : elements(at(status, "sync"))) {
    for (const Json& app : elements(at(rule, "apps"))) {
      if (at(app, "revision").is_null() || at(app, "state") == "deleted") continue;
      table.push_back({text_at(app, "name"), text_at(app, "rule"), count_in(app, "revision"), text_at(app, "state")});
    }
  }
  print_section(table);
}

void print_switches(const Json& status) {
  Table table{{"SWITCHED", "FROM", "TO", "REASON"}};
  for (const Json& change : elements(at(status, "switches"))) {
    table.push_back({text_at(change, "at"), text_at(change, "from"), text_at(change, "to"), text_at(change, "reason")});
  }
  print_section(table);
}

}  // namespace

Task<int> status(admin::Session& session, const Options& options) {
  auto asking = options.own_login ? admin::status_from_lease(session) : admin::status_from_port(session.config.listen);
  const auto status = co_await std::move(asking);
  if (!status) co_return complain(finding, status.error().message);
  if (options.json()) {
    print_json(*status);
  } else {
    for (const auto print : {print_summary, print_hubs, print_rules, print_applications, print_switches})
      print(*status);
  }
  co_return fine;
}

}  // namespace hubtether::cli
