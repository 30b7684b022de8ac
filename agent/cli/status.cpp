#include "commands.h"
#include "hubtether/net/http_server.h"
#include "output.h"

namespace hubtether::cli {
namespace {

Cell count_in(const Json& object, const char* field, Tone if_any = Tone::plain) {
  const std::int64_t count = integer(at(object, field));
  return {at(object, field).is_null() ? "-" : std::to_string(count), count > 0 ? if_any : Tone::plain};
}

void print_section(const Table& table) {
  if (table.size() <= 1) return;
  print_line();
  print_table(table);
}

void print_summary(const Json& status) {
  const std::string& phase = text_at(status, "phase");
  Table table{{"Phase:",
               {phase, phase == "Following" ? Tone::good
                       : phase == "Frozen"  ? Tone::warning
                                            : Tone::bad}},
              {"Active:", at(status, "active").is_null() ? "none" : text_at(status, "active")},
              {"Reason:", text_at(status, "reason")},
              {"Lease:", is_true(at(status, "leader"))    ? "held by this instance"
                         : at(status, "holder").is_null() ? "no holder seen"
                                                          : "held by " + text_at(status, "holder")}};
  if (const Json& pin = at(status, "pin"); !pin.is_null()) {
    table.push_back({"Pin:", {text_at(pin, "hub") + " until " + text_at(pin, "until"), Tone::warning}});
  }
  if (!at(status, "frozenSince").is_null()) table.push_back({"Frozen since:", text_at(status, "frozenSince")});
  if (!at(status, "configError").is_null())
    table.push_back({"Config refused:", {text_at(status, "configError"), Tone::bad}});
  print_table(table);
}

void print_hubs(const Json& status) {
  Table table{{"HUB", "VERDICT", "WOULD CHANGE", "DETAIL"}};
  for (const Json& hub : elements(at(status, "hubs"))) {
    const std::string& verdict = text_at(hub, "verdict");
    const Tone tone = verdict == "Active"                            ? Tone::good
                      : verdict == "Standby" || verdict == "NoClaim" ? Tone::plain
                                                                     : Tone::bad;
    table.push_back({text_at(hub, "name"), {verdict, tone}, count_in(hub, "wouldChange"), text_at(hub, "detail")});
    for (const Json& warning : elements(at(hub, "warnings")))
      table.push_back({"", "", "", {"warning: " + text(warning), Tone::warning}});
  }
  print_section(table);
}

void print_rules(const Json& status) {
  Json::array_t rules = elements(at(status, "sync"));
  if (at(status, "publish").is_object()) rules.push_back(at(status, "publish"));
  Table table{{"RULE", "OBJECTS", "PENDING", "FAILED", "HELD", "UNHEALTHY"}},
      problems{{"RULE", "OBJECT", "STATE", "WHY"}};
  for (const Json& rule : rules) {
    const std::string& name = text_at(rule, "name");
    table.push_back({name, count_in(rule, "objects"), count_in(rule, "pending"), count_in(rule, "failed", Tone::bad),
                     count_in(rule, "held", Tone::warning), count_in(rule, "unhealthy", Tone::warning)});
    if (!at(rule, "error").is_null())
      problems.push_back({name, "(all)", {"failed", Tone::bad}, text_at(rule, "error")});
    for (const Json& problem : elements(at(rule, "problems"))) {
      problems.push_back({name, text_at(problem, "object"), text_at(problem, "state"), text_at(problem, "message")});
    }
    const auto unlisted = integer(at(rule, "failed")) + integer(at(rule, "held")) + integer(at(rule, "unhealthy")) -
                          std::ranges::count_if(elements(at(rule, "problems")),
                                                [](const Json& problem) { return at(problem, "state") != "pending"; });
    if (unlisted > 0) problems.push_back({name, "and " + std::to_string(unlisted) + " more", ""});
  }
  print_section(table);
  print_section(problems);
}

void print_switches(const Json& status) {
  Table table{{"SWITCHED", "FROM", "TO", "REASON"}};
  for (const Json& change : elements(at(status, "switches"))) {
    table.push_back({text_at(change, "at"), text_at(change, "from"), text_at(change, "to"), text_at(change, "reason")});
  }
  print_section(table);
}

}  // namespace

Task<int> status(const config::Config& config, const Options& options) {
  HostPort address = config.listen;
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  const auto reply = co_await net::fetch(address, "/status", 5s);
  if (!reply) co_return complain(finding, reply.error().message + "; is the agent running here?");
  const Json status = parse_json(reply->body).value_or(Json());
  if (text_at(status, "phase").empty())
    co_return complain(finding, "what listens on " + address.str() + " is not hubtether");
  if (options.json()) {
    print_json(status);
  } else {
    for (const auto print : {print_summary, print_hubs, print_rules, print_switches}) print(status);
  }
  co_return fine;
}

}  // namespace hubtether::cli
