#include "hubtether/plan/reconcile.h"

#include <algorithm>

#include "hubtether/apply/intent.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::plan {
namespace {

// An earlier rule may yet turn out to want the object. One whose list fails keeps only what it already has.
bool may_write(const View& view, const Entry& entry, const DesiredObject& desired) {
  for (std::size_t rule = 0; rule < desired.rule; ++rule) {
    if (!rules::is_owned(desired.mode) || !view.rules[rule].may_own(entry.first)) continue;
    const table::RuleCache& earlier = view.cache_of(rule);
    const bool partial = !earlier.state.whole() || earlier.failures.incomplete;
    if (earlier.state.loading() || (partial && rule_of(view, entry) == rule)) return false;
  }
  return view.cache_of(desired.rule).state.whole() && !view.guard.revisions().is_unknown(desired);
}

ObjectVerdict terminating(std::size_t rule, const LiveObject& live) {
  const std::string& finalizers = live.details().finalizers;
  if (finalizers.empty()) return {rule, State::pending};
  const State state = finalizers == "orphan" ? State::pending : State::failed;  // that one takes a moment
  return {rule, state, std::nullopt, "its deletion waits for the finalizer " + finalizers};
}

const char* explain(const Hold& hold, const Entry& entry) {
  if (hold.reason == Hold::Reason::together)
    return "it goes with a Namespace, a CRD or a volume of its bundle; held until you approve";
  if (hold.reason == Hold::Reason::cascading && !holds::takes_data_along(entry))
    return "it goes with its Namespace or its CRD; held until you approve";
  if (hold.reason == Hold::Reason::cascading)
    return "deleting it would take its contents or its volumes along; held until you approve";
  if (hold.reason == Hold::Reason::mass)
    return "no source of its rule is left, or more than prune.maxPercent would go; held until you approve, or its "
           "source returns";
  if (hold.reason == Hold::Reason::absent)
    return "the hub has not caught up on it, and has no source for it; held until it has one, or you approve";
  return "its source is missing; it is deleted after prune.hold, unless the source returns";
}

ObjectVerdict reconcile_orphan(const View& view, const Entry& entry) {
  const ObjectState& state = entry.second;
  const auto rule = rule_of(view, entry);
  if (!rule || state.live->keep) return {};
  if (state.live->terminating) return terminating(*rule, *state.live);

  auto obstacle = prune_obstacle(view, entry, *rule);
  if (!obstacle && !is_watched(view, entry.first)) obstacle = "not pruned while a watch is closed";
  ObjectVerdict verdict{.rule = rule, .state = State::pending, .message = obstacle.value_or(""), .is_orphan = true};
  verdict.hold_id = holds::prune_hold_id(view.rules[*rule], *state.live);
  const Hold* hold = view.holds.find(verdict.hold_id);
  const Orphan::Stage stage = state.orphan ? state.orphan->stage() : Orphan::Stage::found;
  const bool waits = stage == Orphan::Stage::in_use || stage == Orphan::Stage::waiting;
  verdict.hold = hold;
  verdict.is_in_use = stage == Orphan::Stage::in_use && (hold == nullptr || hold->holds());
  verdict.is_cascading = hold != nullptr
                             ? hold->reason == Hold::Reason::cascading || hold->reason == Hold::Reason::together
                             : holds::takes_claims_along(entry);
  if (stage == Orphan::Stage::proven && !obstacle) {
    verdict.action = hold != nullptr && hold->disowns() ? Action::disown : Action::prune;
  } else if (view.rules[*rule].takes_leftovers && hold == nullptr && obstacle != "") {
    verdict.state = State::held;
    verdict.message = "no rule in the config can own it any more; it stays unless you approve";
    if (holds::takes_claims_along(entry)) verdict.message += ", which deletes its volumes too";
  } else if (hold != nullptr && hold->holds()) {
    verdict.state = State::held;
    verdict.message = waits ? state.orphan->waits_for : explain(*hold, entry);
  } else if (waits && !obstacle) {
    verdict.message = state.orphan->waits_for;
  } else if (stage == Orphan::Stage::pausing && !obstacle) {
    verdict.message = "it is deleted once no source has been deleted for a second";
  }
  return verdict;
}

ObjectVerdict reconcile_owned(const View& view, const Entry& entry, const DesiredObject& desired) {
  const ObjectState& state = entry.second;
  const auto& live = state.live;
  const auto rest = [&](State result, std::string message = "") {
    return ObjectVerdict{desired.rule, result, std::nullopt, std::move(message)};
  };
  const auto act = [&](Action action) { return ObjectVerdict{desired.rule, State::pending, action}; };

  if (desired.mode == Mode::paused && !live) return {};
  if (rules::is_at_rest(desired.mode)) return rest(State::synced);
  if ((!live || live->terminating) && view.runs.has_run(desired)) return rest(State::synced);
  if (live && live->terminating) return terminating(desired.rule, *live);
  if (live && live->owned && live->applied == desired.digest && state.verified == desired.digest) {
    // A revision's word is taken for deleting what is marked as its own.
    return live->has_left_its_app(desired) ? act(Action::remark) : rest(State::synced);
  }
  const auto* target = view.caches.target_of(entry.first);
  if (target == nullptr || target->second.state.loading()) return rest(State::pending);
  if (target->second.state.failing()) return rest(State::failed, target->second.state.error);
  if (desired.mode == Mode::create_only && live) {
    return live->owned && live->keep != desired.keep ? act(Action::remark) : rest(State::synced);
  }
  if (desired.mode == Mode::create_only && state.attempts && state.attempts->done) return rest(State::synced);
  if (live && !live->may_take(desired) && target->second.exhaustive) {
    return rest(State::failed, std::string(not_ours));
  }
  return act(Action::write);
}

// A create, an edit or a patch.
ObjectVerdict reconcile_unowned(const ObjectState& state, const DesiredObject& desired) {
  if (desired.mode == Mode::edited) return {};
  const table::Attempts::Done* done = state.attempts && state.attempts->done ? &*state.attempts->done : nullptr;
  if (done != nullptr && done->covers(desired)) return {desired.rule};
  // A patch is checked again at each change of its target. On a busy target it would be pending for ever.
  const bool rechecks = desired.mode == Mode::patch && done != nullptr && done->digest == desired.digest;
  return {desired.rule, rechecks ? State::synced : State::pending, Action::write};
}

void guard_against_rollback(const View& view, const Entry& entry, const DesiredObject& desired,
                            ObjectVerdict& verdict) {
  const LiveObject* live = entry.second.standing();
  if (live != nullptr && live->owned && view.holds.is_disowned(live->uid)) {
    verdict = {.rule = desired.rule,
               .state = State::pending,
               .action = Action::disown,
               .hold = view.holds.find(holds::object_id(live->uid)),
               .hold_id = holds::rollback_hold_id(desired)};
    return;
  }
  if (verdict.action != Action::write || !view.guard.would_hold(entry, *view.objects.followed())) return;
  verdict.hold_id = holds::rollback_hold_id(desired);
  verdict.hold = view.holds.find(verdict.hold_id);
  if (verdict.hold != nullptr && !verdict.hold->holds()) return;
  verdict.action.reset();
  if (verdict.hold == nullptr) return;  // the guard has yet to look at it
  verdict.state = State::held;
  verdict.message = view.guard.rank(entry, *view.objects.followed()) == holds::Revisions::Rank::lower
                        ? "the hub has a lower revision of its application"
                    : live != nullptr && live->details().unreadable
                        ? "the key of its hashes is lost, so the hub's content may be older"
                    : entry.second.live || !entry.first.subresource.empty()
                        ? "the hub has older content for it"
                        : "it was deleted, and the hub has missed that";
  verdict.message += "; held until the hub catches up, or you approve";
}

// Operators of databases make their resource the owner of its claims. A mirror has no right to list those.
bool spares_claims(const View& view, const Entry& entry, const rules::Rule& rule) {
  if (!(rule.any_kind || rule.takes_leftovers) || rules::is_built_in(entry.first.group)) return false;
  const Hold* hold = view.holds.find(holds::prune_hold_id(rule, *entry.second.live));
  const auto& orphan = entry.second.orphan;
  return hold == nullptr || hold->holds() || !orphan || !orphan->approved_as_cascading;
}

bool must_read_first(const Job& job, const ObjectState& state, const table::Caches::Target* target) {
  if (job.failures > 0 || job.key.side == Side::hub) return true;
  // Most objects that no watch shows are not there, and a create fails harmlessly on one that is.
  if (!job.live)
    return (target == nullptr || !target->second.exhaustive) && (job.has_run || job.desired->mode == Mode::create_only);
  if (!apply::is_plain(*job.desired)) return true;
  // Drift is certain only in what was once stored just as it was sent.
  if (job.live->owned && job.live->applied == job.desired->digest) return !job.repairs || state.content != Digest{};
  return !job.live->owned || job.live->shared || job.desired->mode == Mode::replace;
}

}  // namespace

std::string_view to_string(State state) {
  constexpr std::array<std::string_view, listed_states> names{"synced",    "pending",    "failed", "held",
                                                              "unhealthy", "incomplete", "skipped"};
  return names.at(static_cast<std::size_t>(state));
}

ObjectVerdict reconcile(const View& view, const Entry& entry) {
  if (!view.objects.followed()) return {};
  const ObjectState& state = entry.second;
  ObjectVerdict verdict;
  if (const HubDesired* winner = view.objects.winner(entry)) {
    const DesiredObject& desired = *winner->object;
    verdict = rules::is_owned(desired.mode) ? reconcile_owned(view, entry, desired) : reconcile_unowned(state, desired);
    guard_against_rollback(view, entry, desired, verdict);
    if (verdict.action && !may_write(view, entry, desired)) verdict.action.reset();
  } else {
    verdict = reconcile_orphan(view, entry);
  }
  if (verdict.rule && view.objects.lacks_key(entry) && verdict.state != State::synced)
    return {verdict.rule, State::failed, std::nullopt, view.objects.owner().key_error};
  const DesiredObject* wanted = view.objects.wanted(entry);
  if (verdict.rule && !verdict.action && state.standing() != nullptr && state.live->has_plain_hashes &&
      (wanted == nullptr || !rules::is_at_rest(wanted->mode))) {
    verdict.action = Action::rekey;
    return verdict;
  }
  const bool awaits_new_proof = verdict.is_orphan && state.orphan && state.orphan->stage() >= Orphan::Stage::pausing;
  if ((verdict.action || awaits_new_proof) && state.attempts && !state.attempts->error().empty()) {
    verdict.state = State::failed;
    verdict.message = state.attempts->error();
  }
  return verdict;
}

Job job_for(const View& view, const Entry& entry, Action action, table::Origin origin) {
  const auto& [key, state] = entry;
  const auto* target = view.caches.target_of(key);
  Job job{.key = key,
          .action = action,
          .fence = {origin.hub, std::max(state.changed, state.removed)},
          .rule = origin.rule,
          .live = state.live,
          .failures = state.attempts ? state.attempts->failures() : 0};
  const HubDesired* winner = state.winner(origin.hub);
  if (winner == nullptr || action == Action::disown || action == Action::rekey) {
    if (state.orphan) job.fence.received = std::max(job.fence.received, state.orphan->since());
    if (target != nullptr) job.api_version = target->first.api_version;
    job.spares_claims = action == Action::prune && spares_claims(view, entry, view.rules[origin.rule]);
    return job;
  }
  job.fence.received = std::max(job.fence.received, winner->received);
  job.desired = winner->object;
  job.api_version = job.desired->api_version;
  job.repairs = state.achieved == job.desired->digest;
  if (state.attempts && state.attempts->done && state.attempts->done->digest == job.desired->digest) {
    job.patched = state.attempts->done->content;
  }
  job.may_recreate = job.desired->policy.recreate || state.replaced;
  job.has_run = view.runs.has_run(*job.desired);
  if (job.repairs && state.live && state.attempts) job.rival = state.attempts->rival;
  job.read_first = must_read_first(job, state, target);
  return job;
}

}  // namespace hubtether::plan
