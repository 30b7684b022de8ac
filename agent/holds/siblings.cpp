#include "hubtether/holds/siblings.h"

#include "hubtether/rules/kinds.h"

namespace hubtether::holds {

using apply::source_id, apply::unknown_source;

bool takes_claims_along(const Entry& entry) {
  const ObjectState& state = entry.second;
  return state.live->details().takes_claims || (state.orphan && state.orphan->owns_claims);
}

bool takes_data_along(const Entry& entry) { return rules::is_cascading(entry.first) || takes_claims_along(entry); }

Siblings::Siblings(const table::View& view, const RollbackGuard& guard, const JobRuns& runs, const Holds& holds)
    : view_(view), guard_(guard), runs_(runs), holds_(holds) {
  std::vector<std::pair<const Entry*, std::size_t>> unwanted;
  for (const Entry& entry : view.objects.entries()) {
    if (view.objects.winner(entry) != nullptr) {
      add_wanted(entry);
    } else if (const auto rule = rule_of(view, entry); rule && !entry.second.live->keep) {
      unwanted.emplace_back(&entry, *rule);
    }
  }
  for (const auto& [app, installed] : guard.revisions().apps()) {
    if (view.cache_of(app.first).releases.contains(app.second)) on_hub_.insert(app);
  }
  for (const auto& [entry, rule] : unwanted) add_unwanted(*entry, rule);
}

// An update that is held keeps the live workload as it is. Any other hold concerns its own object alone.
bool Siblings::is_undelivered(const Entry& entry) const {
  const DesiredObject& wanted = *view_.objects.wanted(entry);
  const auto& live = entry.second.live;
  if (wanted.mode == Mode::create_only || !rules::is_owned(wanted.mode) || runs_.has_run(wanted)) return false;
  if (live && live->owned && live->applied == wanted.digest) return false;
  return (live && rules::is_workload(entry.first)) || !guard_.would_hold(entry, *view_.objects.followed());
}

void Siblings::add_wanted(const Entry& entry) {
  const auto& live = entry.second.live;
  for (const HubDesired& each : entry.second.desired) {
    const std::size_t rule = each.object->rule;
    if (each.hub != view_.objects.followed() || !view_.rules[rule].has_bundles) continue;
    const FamilyId id{rule, source_id(each.object->source)};
    on_hub_.insert(id);
    ++families_[id].size;
    const bool undelivered = is_undelivered(entry);
    if (!undelivered && !(live && live->details().is_rolling_out)) continue;
    // It may have come from another bundle, and still name what it has left there.
    for (const apply::SourceId source : {id.second, live ? live->source : unknown_source, unknown_source}) {
      Family& family = families_[{rule, source}];
      (undelivered ? family.undelivered : family.rolling_out) = &entry;
    }
  }
}

void Siblings::add_unwanted(const Entry& entry, std::size_t rule) {
  const LiveObject& live = *entry.second.live;
  const Hold* hold = holds_.find(prune_hold_id(view_.rules[rule], live));
  if (hold != nullptr ? hold->disowns() : view_.rules[rule].takes_leftovers && !live.terminating) return;
  const auto* target = view_.caches.target_of(entry.first);
  if (target == nullptr || target->second.state.not_served()) return;  // it has gone with its CRD
  Family& family = families_[family_of(entry)];
  const bool is_cleared = live.terminating || (hold != nullptr && !hold->holds());
  (is_cleared || hold == nullptr ? family.going : family.held).at(rank_of(entry)) = &entry;
  if (rank_of(entry) == custom_resource && live.has_finalizers) family.needs_operator = &entry;
  if (!live.terminating) ++family.size;
  family.awaits_approval |=
      !is_cleared && (takes_data_along(entry) || (hold != nullptr && hold->reason == Hold::Reason::cascading));
}

Siblings::FamilyId Siblings::family_of(const Entry& entry) const {
  const std::size_t rule = *rule_of(view_, entry);
  const auto& orphan = entry.second.orphan;
  if (!view_.rules[rule].any_kind) return {rule, unknown_source};
  if (orphan && orphan->source.rule == rule && orphan->source.id) return {rule, *orphan->source.id};
  if (const Hold* hold = holds_.find(prune_hold_id(view_.rules[rule], *entry.second.live))) return {rule, hold->bundle};
  const FamilyId marked{rule, entry.second.live->source};
  return on_hub_.contains(marked) ? marked : FamilyId{rule, unknown_source};
}

const Siblings::Family& Siblings::bundle_of(const Entry& entry) const {
  static const Family none;
  const FamilyId id = family_of(entry);
  const auto found = families_.find(id);
  return found != families_.end() && view_.rules[id.first].has_bundles ? found->second : none;
}

Siblings::Rank Siblings::rank_of(const Entry& entry) {
  const Key& key = entry.first;
  if (!rules::is_built_in(key.group)) return custom_resource;
  if (rules::is_cascading(key)) return key.group.empty() ? storage : definition;
  if (rules::is_server_extension(key)) return extension;
  if (rules::is_workload(key)) return workload;
  // The aggregation controller would create it again, unmarked, if one of its parts went first.
  return entry.second.live->details().is_aggregated_role ? aggregated_role : other;
}

const Entry* Siblings::earlier(const Entry& entry, bool is_approved) const {
  const FamilyId id = family_of(entry);
  const auto found = families_.find(id);
  const rules::Rule& rule = view_.rules[id.first];
  if (found == families_.end() || !(rule.any_kind || rule.each || rule.takes_leftovers)) return nullptr;
  for (std::size_t rank = 0; rank < rank_of(entry); ++rank) {
    if (const Entry* going = found->second.going.at(rank)) return going;
    if (const Entry* held = found->second.held.at(rank); held != nullptr && !is_approved && rule.has_bundles)
      return held;
  }
  return rule.any_kind && rank_of(entry) > definition ? found->second.needs_operator : nullptr;
}

}  // namespace hubtether::holds
