#include "hubtether/report/hold_list.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::report {
namespace {

std::string word_for(const Hold* hold) {
  constexpr std::array words{"rollback",  "missing",  "missing",  "mass",    "cascading",
                             "cascading", "approved", "disowned", "disowned"};
  return hold == nullptr ? std::string(holds::leftover_reason) : words.at(static_cast<std::size_t>(hold->reason));
}

std::string reason_of(const ObjectVerdict& verdict) {
  if (verdict.is_cascading) return "cascading";
  return verdict.is_in_use ? std::string(holds::in_use_reason) : word_for(verdict.hold);
}

const char* action_of(const Entry& entry, const ObjectVerdict& verdict) {
  if (verdict.is_orphan) return "prune";
  return entry.second.live || (!entry.first.subresource.empty() && entry.first.subresource != "create") ? "change"
                                                                                                        : "create";
}

holds::HoldTerms terms_of(const View& view, const Entry& entry, const ObjectVerdict& verdict, bool following,
                          MonoTime now) {
  const rules::Rule& rule = view.rules[*verdict.rule];
  const Hold* hold = verdict.hold;
  holds::HoldTerms terms{rule.takes_leftovers ? entry.second.live->rule : rule.name, action_of(entry, verdict),
                         reason_of(verdict), shorten(verdict.message, 400)};
  if (const auto* target = view.caches.target_of(entry.first)) terms.api_version = target->first.api_version;
  if (terms.why.empty()) terms.why = following ? holds::being_carried_out : "it waits until the agent is Following";
  if (!verdict.is_orphan) terms.cannot_disown = holds::why_not_disowned(entry, *view.objects.winner(entry)->object);
  if (const auto length = hold != nullptr && !verdict.is_in_use ? view.holds.timers().of(hold->reason) : std::nullopt) {
    const Duration waited = hold->waited + (now - hold->counting_since.value_or(now));
    terms.left = std::chrono::ceil<std::chrono::seconds>(std::max<Duration>(*length - waited, 0s));
    terms.counting = hold->counting_since.has_value();
  }
  return terms;
}

}  // namespace

holds::HoldList list_holds(const plan::Planner& planner, MonoTime now) {
  const View& view = planner.view();
  const bool following = planner.activity() != holds::Activity::stopped;
  holds::HoldList list;
  for (const Entry* each : view.objects.unsettled()) {
    const Entry& entry = *each;
    const ObjectVerdict verdict = reconcile(view, entry);
    if (verdict.hold == nullptr && verdict.state != State::held && !verdict.is_in_use) continue;
    list[terms_of(view, entry, verdict, following, now)].push_back({verdict.hold_id, shorten(entry.first.str(), 700)});
  }
  return list;
}

void add_unseen(holds::HoldList& list, const holds::HoldList& earlier, const View& view) {
  std::set<ObjectId> seen;
  for (const auto& [terms, objects] : list) {
    for (const holds::HeldObject& object : objects) seen.insert(object.id);
  }
  for (const auto& [earlier_terms, objects] : earlier) {
    for (const holds::HeldObject& object : objects) {
      const Hold* hold = view.holds.find(object.id);
      if (seen.contains(object.id) || (hold == nullptr && earlier_terms.reason != holds::leftover_reason)) continue;
      holds::HoldTerms terms = earlier_terms;
      terms.counting = false;
      if (hold != nullptr && !view.holds.timers().of(hold->reason)) terms.left.reset();
      if (hold != nullptr && !hold->holds()) {
        terms.reason = word_for(hold);
        terms.why = "it waits until the agent can list its hub and the worker";
        terms.left.reset();
      }
      list[terms].push_back(object);
    }
  }
}

}  // namespace hubtether::report
