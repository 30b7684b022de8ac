#include "hubtether/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "apps.h"
#include "hubtether/core/text.h"

namespace hubtether::report {
namespace {

std::string rivalry(const View& view, const DesiredObject& winner) {
  return "it is wanted with other content by rule " + view.rules[winner.rule].name +
         (winner.source.empty() ? "" : ", " + winner.source);
}

// `name` is called only for a problem that is listed.
template <typename Name>
void add(RuleReport& report, State state, const Name& name, const std::string& message,
         std::optional<holds::Hold::Reason> held_for = {}) {
  ++report.counts.at(static_cast<std::size_t>(state));
  if (message.empty() || report.problems.size() >= RuleReport::max_problems) return;
  report.problems.push_back({shorten(name(), 400), state, shorten(message, 800), held_for});
}

RuleReport report_sources(const View& view, const rules::Rule& rule, const table::RuleCache& cache) {
  RuleReport report{.error = cache.state.error, .listed = cache.state.whole()};
  for (const auto& [spec, target] : view.caches.targets()) {
    // A kind that only some source names fails that source's objects, and not the rule, unless its watch is stuck.
    const bool named = std::ranges::count(rule.targets, spec) > 0;
    const bool used = rule.any_kind && spec.side == Side::worker && !target.state.failing() &&
                      (spec.ns.empty() || std::ranges::count(rule.namespaces, spec.ns) > 0);
    if (report.error.empty() && (named || used)) report.error = target.state.error;
  }
  for (const auto& failure : cache.failures.errors) {
    add(report, State::failed, [&] { return failure.first; }, failure.second);
  }
  return report;
}

// Problems that must not crowd out those that need an operator.
struct Notices {
  std::vector<Problem> unhealthy, incomplete, waiting;
};

const char* waiting_for(const Entry& entry, const HubDesired* winner) {
  const auto& live = entry.second.live;
  if (winner == nullptr) return "it waits to be pruned";
  if (!entry.first.subresource.empty()) return "it waits to be patched, if it needs that";
  if (!live) return "it waits to be created";
  if (!live->owned) return "it waits to be adopted";
  return live->applied == winner->object->digest ? "it waits to be repaired, if it has drifted"
                                                 : "it waits to be changed";
}

void report_object(const View& view, const Entry& entry, MonoTime now, bool stopped, std::vector<RuleReport>& reports,
                   std::vector<Notices>& notices, std::vector<AppTally>& apps) {
  const ObjectState& state = entry.second;
  ObjectVerdict verdict = reconcile(view, entry);
  if (!verdict.rule) return;
  RuleReport& report = reports[*verdict.rule];
  auto& [unhealthy, incomplete, waiting] = notices[*verdict.rule];
  if (state.attempts && state.attempts->fighting(now)) {
    ++report.fights;
    verdict.state = State::failed;
    verdict.message = fmt::format("a fight: {} keeps changing it, so repairs are slowed down",
                                  state.attempts->rival.empty() ? "something" : state.attempts->rival);
  }
  const auto name = [&] { return entry.first.str(); };
  const HubDesired* winner = view.objects.winner(entry);
  const bool one_off =
      winner != nullptr && (winner->object->mode == Mode::edit || winner->object->mode == Mode::create);
  if (!one_off || verdict.state != State::synced)
    add(report, verdict.state, name, verdict.message,
        verdict.hold != nullptr ? std::optional(verdict.hold->reason) : std::nullopt);
  if (verdict.state == State::held && verdict.hold != nullptr) {
    report.rollbacks += verdict.is_orphan ? 0 : 1;
    report.timed += view.holds.timers().of(verdict.hold->reason) ? 1 : 0;
  }
  if (stopped && verdict.state == State::pending && verdict.message.empty() &&
      waiting.size() < RuleReport::max_problems) {
    waiting.push_back({shorten(name(), 400), State::pending, waiting_for(entry, winner)});
  }
  if (winner == nullptr) return apps[*verdict.rule].add_orphan(entry, std::move(verdict));

  const bool is_unhealthy =
      verdict.state == State::synced && state.live && !state.live->details().why_unhealthy.empty();
  const auto add_to_app = [&](const DesiredObject& wanting) {
    apps[wanting.rule].add(entry, wanting.source, is_unhealthy ? State::unhealthy : verdict.state,
                           is_unhealthy ? state.live->details().why_unhealthy : verdict.message);
  };
  add_to_app(*winner->object);
  if (is_unhealthy && ++report.unhealthy <= RuleReport::max_problems)
    unhealthy.push_back({shorten(name(), 400), State::unhealthy, state.live->details().why_unhealthy});
  if (state.attempts && !state.attempts->unknown_fields.empty() && state.live &&
      state.live->applied == winner->object->digest && ++report.incomplete <= RuleReport::max_problems) {
    incomplete.push_back({shorten(name(), 400), State::incomplete,
                          "the cluster does not know, and so lacks: " + state.attempts->unknown_fields});
  }
  for (const HubDesired& each : state.desired) {
    const DesiredObject& loser = *each.object;
    if (each.hub != view.objects.followed() || &each == winner) continue;
    if (loser.body != winner->object->body) {
      add(reports[loser.rule], State::failed, name, rivalry(view, *winner->object));
      apps[loser.rule].add(entry, loser.source, State::failed, rivalry(view, *winner->object));
      continue;
    }
    if (loser.rule != winner->object->rule) add(reports[loser.rule], verdict.state, name, verdict.message);
    add_to_app(loser);
  }
}

}  // namespace

std::vector<RuleReport> report(const View& view, MonoTime now, bool stopped) {
  std::vector<RuleReport> reports(view.rules.size());
  std::vector<AppTally> apps;
  for (std::size_t rule = 0; rule < reports.size(); ++rule) {
    apps.emplace_back(view, rule);
    if (view.objects.followed()) reports[rule] = report_sources(view, view.rules[rule], view.cache_of(rule));
  }
  std::vector<Notices> notices(reports.size());
  for (const Entry* entry : view.objects.unsettled()) report_object(view, *entry, now, stopped, reports, notices, apps);
  for (const auto& [counted_as, count] : view.objects.settled()) {
    const auto& [rule, source] = counted_as;
    if (rule == table::no_rule) continue;
    reports[rule].counts.at(static_cast<std::size_t>(State::synced)) += count;
    apps[rule].add_synced(source);
  }
  for (std::size_t rule = 0; rule < reports.size(); ++rule) {
    RuleReport& report = reports[rule];
    report.apps = apps[rule].sum_up();
    if (!view.objects.followed()) continue;
    for (auto* listed : {&notices[rule].unhealthy, &notices[rule].incomplete, &notices[rule].waiting})
      std::ranges::move(*listed, std::back_inserter(report.problems));
    for (const auto& [object, why] : view.cache_of(rule).failures.skipped) {
      if (++report.skipped <= RuleReport::max_problems)
        report.problems.push_back({shorten(object, 400), State::skipped, why});
    }
  }
  return reports;
}

rules::Outcome outcome_of(const View& view, const Entry& entry, const DesiredObject& desired) {
  using Outcome = rules::Outcome::State;
  const HubDesired* found = view.objects.winner(entry);
  if (found == nullptr) return {};
  const DesiredObject& winner = *found->object;
  const auto asked = std::ranges::find_if(entry.second.desired, [&](const HubDesired& each) {
    return each.hub == found->hub && each.object->digest == desired.digest && each.object->source == desired.source;
  });
  if (asked == entry.second.desired.end()) return {};
  if (&*asked != found && asked->object->body != winner.body) return {Outcome::failed, rivalry(view, winner)};
  ObjectVerdict verdict = reconcile(view, entry);
  if (verdict.state == State::failed) return {Outcome::failed, std::move(verdict.message)};
  return {verdict.state == State::synced ? Outcome::synced : Outcome::pending};
}

}  // namespace hubtether::report
