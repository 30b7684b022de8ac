#include "hubtether/plan/planner.h"

#include "hubtether/core/object.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/table/unknown_fields.h"

namespace hubtether::plan {
namespace {

// A review may pass over every object, so reviews are spaced by the size of the table too.
constexpr Duration review_spacing = 100ms, review_spacing_per_object = 10us;
// A proof can change every object. So many steps take a few milliseconds, and then the event loop gets its turn.
constexpr std::size_t steps_per_turn = 10'000;
constexpr Duration attempts_linger = 10s;
constexpr Duration unwatched_recheck = 5s;

apply::Owner with_rules(apply::Owner owner, const std::vector<rules::Rule>& rules) {
  for (const rules::Rule& rule : rules) {
    if (rule.from_secrets) owner.secret_rules.insert(rule.name);
    if (rule.has_bundles) owner.bundle_rules.insert(rule.name);
  }
  return owner;
}

Key kind_of(const Key& key) { return {key.side, key.group, key.kind}; }

// An answer can be lost after the server has stored the write.
bool may_have_written(const JobResult& result) {
  if (result.outcome || result.wrote) return true;
  const Error& error = result.outcome.error();
  return error.fault == Fault::network || error.fault == Fault::replaced || error.status >= 500;
}

}  // namespace

Planner::Planner(const std::vector<rules::Rule>& rules, std::size_t hubs, apply::Owner owner, const Settings& settings,
                 Memory memory, Gate& gate)
    : hubs_(hubs),
      objects_(with_rules(std::move(owner), rules), gate.sequencer()),
      caches_(hubs, rules.size()),
      holds_(std::move(memory.ledger), settings.timers),
      runs_(std::move(memory.runs)),
      view_{{rules, objects_, caches_}, holds_, runs_, guard_},
      guard_(hubs, std::move(memory.guard), view_, runs_, objects_, holds_),
      pruner_(settings.max_percent, view_, guard_, runs_, objects_, holds_,
              [this](const Entry& entry) { return queue_.is_running(entry); }) {}

void Planner::follow(std::size_t hub, const std::string& hub_name, const std::string& record_name, MonoTime now) {
  take_changes(now);  // an object to be disowned gets its hold while it is still the old hub's
  ++term_;
  std::erase_if(paused_kinds_, [](const auto& paused) { return paused.first.side == Side::hub; });
  objects_.follow(hub, record_name);
  if (const std::string& before = holds_.ledger().hub; !before.empty() && before != hub_name)
    guard_.start_afresh(holds::RollbackGuard::Occasion::switched);
  holds_.follow(hub_name);
  guard_.note_revisions();
  review_now(now);
}

void Planner::new_claim(MonoTime now) {
  take_changes(now);
  ++term_;
  guard_.start_afresh(holds::RollbackGuard::Occasion::same_hub);
  review_now(now);
}

void Planner::restored(std::size_t hub, MonoTime now) {
  if (hub == objects_.followed()) ++term_;
  guard_.restored(hub);
  review_now(now);
}

void Planner::set_activity(holds::Activity activity, MonoTime now) {
  if (activity == pruner_.activity()) return;
  pruner_.set_activity(activity, now);
  guard_.set_activity(activity);
  if (pruner_.has_orphans() || !guard_.is_idle()) review_now(now);
  ++revision_;
}

Sequence Planner::proof_wanted(std::size_t rule) const {
  return std::max(pruner_.proof_wanted(rule), guard_.proof_wanted(rule));
}

std::vector<holds::HeldObject> Planner::decide(const std::set<ObjectId>& ids, Hold::Reason decision, MonoTime now) {
  take_changes(now);
  std::vector<std::pair<Entry*, ObjectVerdict>> chosen;
  for (Entry& entry : objects_.entries()) {
    ObjectVerdict verdict = reconcile(view_, entry);
    // An approval that has yet to be carried out can be repeated, or turned into a disowning, but not the reverse.
    const bool is_open = verdict.state == State::held || verdict.is_in_use ||
                         (verdict.hold != nullptr && (!verdict.hold->disowns() || decision == Hold::Reason::released));
    if (is_open && ids.contains(verdict.hold_id)) chosen.emplace_back(&entry, std::move(verdict));
  }
  std::vector<holds::HeldObject> decided;
  for (const auto& [entry, verdict] : chosen) {
    if (verdict.is_cascading && entry->second.orphan) entry->second.orphan->approved_as_cascading = true;
    if (decision == Hold::Reason::approved || verdict.is_orphan) {
      holds_.decide(verdict.hold_id, decision);
    } else if (holds::why_not_disowned(*entry, *objects_.wanted(*entry)).empty()) {
      holds_.decide(holds::object_id(entry->second.live->uid), decision);  // so that it outlasts a change of the source
    } else {
      continue;
    }
    objects_.mark_dirty(*entry);
    decided.push_back({verdict.hold_id, entry->first.str()});
  }
  review_now(now);
  return decided;
}

holds::Holds::Changes Planner::take_hold_changes() {
  holds::Holds::Changes changes = holds_.take_changes();
  changes |= guard_.take_changes();
  return changes;
}

std::optional<MonoTime> Planner::advance(MonoTime now) {
  std::erase_if(paused_kinds_, [&](const auto& paused) { return paused.second <= now; });
  while (const auto key = queue_.take_due(now)) {
    if (const auto found = objects_.entries().find(*key); found != objects_.entries().end())
      objects_.mark_dirty(*found);
  }
  const bool was_unfinished = !batch_.empty();
  if (!was_unfinished) start_batch(now);
  if (!work_off(now, steps_per_turn)) return now;
  if (was_unfinished) start_batch(now);  // of what has changed meanwhile
  if (!work_off(now, steps_per_turn)) return now;
  if (!objects_.followed()) return queue_.next_due();
  const Duration rest = std::ssize(objects_.entries()) * review_spacing_per_object;
  if (review_at_) review_at_ = std::max(*review_at_, reviewed_at_ + rest);
  if (review_at_ && *review_at_ <= now) {
    ++revision_;
    reviewed_at_ = now;
    review(now);
    start_batch(now);
    if (!work_off(now, steps_per_turn)) return now;
  }
  const auto next = queue_.next_due();
  return next && review_at_ ? std::min(next, review_at_) : next ? next : review_at_;
}

void Planner::review(MonoTime now) {
  std::vector<ObjectId> in_force;
  review_at_ = pruner_.review(in_force, now);
  if (const auto again = guard_.review(in_force, now)) review_by(*again);
  // Holds that were too many to store come back only as their orphans are judged.
  if (!has_seen_every_object(view_) || (holds_.ledger().hold_all && !pruner_.has_judged_all())) return;
  for (const Entry* entry : objects_.unsettled()) {
    const ObjectState& state = entry->second;
    if (state.live && state.live->owned && holds_.is_disowned(state.live->uid))
      in_force.push_back(holds::object_id(state.live->uid));
  }
  std::ranges::sort(in_force);
  holds_.keep_only(in_force);
}

void Planner::take_changes(MonoTime now) {
  work_off(now, SIZE_MAX);
  start_batch(now);
  work_off(now, SIZE_MAX);
}

// False if some of the batch is left. The guard hears of every object before any of them is reconciled.
bool Planner::work_off(MonoTime now, std::size_t steps) {
  for (; steps > 0 && batch_done_ < 2 * batch_.size(); --steps, ++batch_done_) {
    if (batch_done_ >= batch_.size()) {
      requeue(*batch_[batch_done_ - batch_.size()], now);
    } else if (Entry& entry = *batch_[batch_done_]; guard_.note(entry, queue_.is_running(entry), now)) {
      review_by(std::max(now, reviewed_at_ + review_spacing));
    }
  }
  if (batch_done_ < 2 * batch_.size()) return false;
  if (!batch_.empty()) ++revision_;
  std::vector<Entry*>().swap(batch_);
  batch_done_ = 0;
  return true;
}

void Planner::start_batch(MonoTime now) {
  using Change = table::Caches::Change;
  const Change change = caches_.take_change(objects_.followed());
  if (change >= Change::hub_objects) {
    auto& entries = objects_.entries();
    const Key first{change == Change::everything ? Side::worker : Side::hub};
    for (auto entry = entries.lower_bound(first); entry != entries.end(); ++entry) objects_.mark_dirty(*entry);
  }
  if (change == Change::orphans || change == Change::hub_objects) guard_.look_again();
  if (change >= Change::orphans && guard_.note_revisions()) review_now(now);
  const bool has_holds = !holds_.empty() || holds_.ledger().hold_all || !guard_.is_idle();
  if (change >= Change::orphans && (pruner_.has_orphans() || has_holds)) review_now(now);

  table::ObjectTable::Changes changes = objects_.take_changes();
  if (change != Change::nothing) ++revision_;
  for (const Side side : {Side::worker, Side::hub}) {
    if (changes.new_orphans.at(static_cast<std::size_t>(side))) pruner_.saw_deletion(side, now);
  }
  if (pruner_.is_waiting() && !changes.gone.empty()) review_by(std::max(now, reviewed_at_ + review_spacing));
  if (!holds_.empty()) {
    for (const std::string& uid : changes.wanted_again) holds_.cancel(holds::object_id(uid));
    for (const std::string& uid : changes.gone) holds_.forget(holds::object_id(uid));
  }
  batch_ = std::move(changes.dirty);
}

// Files the object where its verdict puts it. May erase it.
void Planner::requeue(Entry& entry, MonoTime now) {
  ObjectState& state = entry.second;
  const HubDesired* winner = objects_.winner(entry);
  if (winner != nullptr && state.live && !holds_.empty()) {
    holds_.cancel(holds::object_id(state.live->uid));
    if (const auto rule = view_.leftovers()) holds_.cancel(holds::prune_hold_id(view_.rules[*rule], *state.live));
  }
  const bool to_disown = state.orphan && state.orphan->cause() == Orphan::Cause::disowned;
  if (to_disown && state.live && state.live->owned && !state.live->keep)
    holds_.decide(holds::object_id(state.live->uid), Hold::Reason::disowned);
  if (winner != nullptr && winner->object->once) note_run(state, *winner->object);
  if (queue_.is_running(entry)) return;

  table::Attempts* const attempts = state.attempts.get();
  if (attempts != nullptr && attempts->done && attempts->done->until && *attempts->done->until <= now) {
    attempts->done.reset();
  }
  const ObjectVerdict verdict = reconcile(view_, entry);
  if (verdict.state == State::synced) state.replaced = false;
  // It may have been holding what is inside it, or what has left its bundle.
  const bool concerns_orphans =
      rules::is_cascading(entry.first) || (pruner_.is_waiting() && (winner != nullptr || state.live));
  if (!verdict.is_orphan && pruner_.has_orphans() && concerns_orphans)
    review_by(std::max(now, reviewed_at_ + review_spacing));
  if (verdict.is_orphan) {
    const Orphan::Stage stage = state.orphan ? state.orphan->stage() : Orphan::Stage::found;
    if (stage == Orphan::Stage::found) review_by(std::max(now, reviewed_at_ + review_spacing));
    if (stage == Orphan::Stage::proven && now >= state.orphan->proof_expires()) {
      review_now(now);
      return queue_.remove(entry);
    }
  }
  if (verdict.action && (attempts == nullptr || now >= attempts->ready_at())) {
    const Lane lane{entry.first.side, attempts != nullptr && attempts->failures() > 0};
    return queue_.add(entry, lane, winner != nullptr ? winner->object : nullptr);
  }
  queue_.remove(entry);
  if (verdict.action) return queue_.requeue_at(entry.first, attempts->ready_at());
  if (attempts != nullptr && verdict.state != State::pending && !verdict.is_orphan) attempts->clear_failures();
  if (verdict.state == State::synced && verdict.hold == nullptr) settle_if_agreed(entry, now);
  erase_if_unused(entry, now);
}

void Planner::settle_if_agreed(Entry& entry, MonoTime now) {
  const ObjectState& state = entry.second;
  const DesiredObject* wanted = objects_.wanted(entry);
  const auto is_wanted = [&](const HubDesired& each) { return each.object.get() == wanted; };
  if (state.dirty || entry.first.side != Side::worker || state.orphan || state.desired.size() != hubs_ ||
      !std::ranges::all_of(state.desired, is_wanted))
    return;
  // The guard passes over what is settled until a proof comes, and there is none for anything else.
  const rules::Rule& rule = view_.rules[wanted->rule];
  if (!rule.syncs_objects || !rule.may_own(entry.first)) return;
  const table::Attempts* attempts = state.attempts.get();
  if (attempts != nullptr &&
      (attempts->fighting(now) || attempts->ready_at() > now || !attempts->unknown_fields.empty()))
    return;
  if (wanted->mode == Mode::edited) return objects_.settle(entry, {table::no_rule, ""});
  const LiveObject* live = state.standing();
  const bool is_in_place = live != nullptr && live->owned && state.verified == wanted->digest;
  if (!is_in_place || !rules::is_owned(wanted->mode) || rules::is_at_rest(wanted->mode) ||
      !live->details().why_unhealthy.empty())
    return;
  objects_.settle(entry, {wanted->rule, rule.has_bundles ? wanted->source : ""});
}

void Planner::note_run(const ObjectState& state, const DesiredObject& desired) {
  if (state.achieved != desired.digest && (!state.live || state.live->applied != desired.digest)) return;
  runs_.add(desired);
  if (is_loaded(view_, table::Lists::whole_or_not_served)) runs_.forget_oldest(objects_);
}

void Planner::erase_if_unused(Entry& entry, MonoTime now) {
  const ObjectState& state = entry.second;
  if (!state.desired.empty() || state.live || state.dirty || guard_.needs(entry)) return;
  // An object that is to be disowned may yet be listed, and would then be taken for merely missing.
  if (state.orphan && state.orphan->cause() == Orphan::Cause::disowned) {
    const auto* target = caches_.target_of(entry.first);
    if (target == nullptr || !target->second.state.whole()) return;
  }
  // An edit is no longer desired once it is done, and a fight over it can be seen only if its attempts stay.
  if (state.attempts && now < state.attempts->written_at() + attempts_linger) {
    return queue_.requeue_at(entry.first, state.attempts->written_at() + attempts_linger);
  }
  objects_.erase(entry);
}

std::optional<Job> Planner::next_job(const std::function<bool(Lane)>& has_room) {
  if (!batch_.empty()) return std::nullopt;
  while (const Entry* entry = queue_.start_next(has_room)) {
    if (const auto paused = paused_kinds_.find(kind_of(entry->first)); paused != paused_kinds_.end()) {
      queue_.requeue_at(entry->first, paused->second);
    } else if (const ObjectVerdict verdict = reconcile(view_, *entry); verdict.action) {
      Job job = job_for(view_, *entry, *verdict.action, {*objects_.followed(), *verdict.rule});
      job.term = term_;
      job.started = objects_.next_sequence();
      if (job.action == Action::write) job.replaced = guard_.lineage_for(*entry);
      return job;
    }
    queue_.done(*entry);
  }
  return std::nullopt;
}

// A write goes ahead with the content that it was fenced for, or a busy source would never get through. But an
// object is deleted in order to be created again only for the content that is wanted now.
bool Planner::still_wanted(const Job& job, bool deletes) const {
  if (job.term != term_) return false;
  const Entry& entry = *objects_.entries().find(job.key);
  if (job.desired) {
    if (job.started < attributes_changed_at_ && !view_.rules[job.rule].each) return false;
    const HubDesired* winner = objects_.winner(entry);
    if (winner == nullptr || rules::is_at_rest(winner->object->mode)) return false;
    const DesiredObject& now = *winner->object;
    return !deletes || (now.digest == job.desired->digest && (now.policy.recreate || entry.second.replaced));
  }
  const auto& orphan = entry.second.orphan;
  if (job.action == Action::rekey) return true;
  return reconcile(view_, entry).action == job.action && (!orphan || orphan->since() <= job.fence.received);
}

void Planner::finish(const Job& job, const JobResult& result, MonoTime now) {
  Entry& entry = *objects_.entries().find(job.key);
  ObjectState& state = entry.second;
  queue_.done(entry);
  objects_.mark_dirty(entry);
  if (job.term != term_ && job.key.side == Side::hub) return;  // it is about another hub

  if (result.pause > 0s) {
    paused_kinds_[kind_of(job.key)] = now + result.pause;
    queue_.requeue_at(job.key, now + result.pause);
  }
  note_object(entry, job, result);
  if (may_have_written(result) && (job.action == Action::write || job.action == Action::prune))
    guard_.wrote(entry, job.desired ? job.desired->content : apply::Content(), job.term == term_);
  // The Job may have come and gone before this, and a newer content may be desired already.
  if (result.outcome && result.created && job.desired->once) runs_.add(*job.desired);
  if (!result.outcome) return state.ensure_attempts().fail(result.outcome.error(), now);
  if (state.attempts) state.attempts->clear_failures();
  if (job.action == Action::write) note_write(entry, job, result, now);
  if (result.owns_claims && state.orphan) pruner_.found_claims(job.rule, entry, now);
  if (job.desired || job.action == Action::rekey || !result.wrote) return;

  const ObjectId id = holds::prune_hold_id(view_.rules[job.rule], *job.live);
  const bool same_object = state.live && state.live->uid == job.live->uid;
  if (job.action == Action::prune) {
    pruner_.pruned(job.rule, id, entry, now);
    if (same_object) state.live->terminating = true;
  } else {
    holds_.forget(id);
    holds_.forget(holds::object_id(job.live->uid));
    guard_.disowned(entry);
    state.orphan.reset();
    if (same_object && state.live->version == version_of(result.object)) state.live->owned = false;
  }
}

void Planner::note_object(Entry& entry, const Job& job, const JobResult& result) {
  if (!job.key.subresource.empty() || (result.object.is_null() && !result.absent)) return;
  const bool meets = result.outcome && job.action == Action::write && !is_terminating(result.object) &&
                     (result.wrote || job.desired->mode != Mode::create_only);
  objects_.set_answer(entry, result.object, meets ? job.desired.get() : nullptr, job.started);
  // No watch would show that it has gone.
  const auto* target = caches_.target_of(job.key);
  const auto& live = entry.second.live;
  if (live && !live->owned && (target == nullptr || !target->second.exhaustive)) objects_.clear_live(entry);
}

void Planner::note_write(Entry& entry, const Job& job, const JobResult& result, MonoTime now) {
  ObjectState& state = entry.second;
  const DesiredObject& desired = *job.desired;
  const bool owned = rules::is_owned(desired.mode);
  const bool repair = result.wrote && (owned ? job.repairs : state.achieved == desired.digest);
  const bool watched = owned && (desired.mode != Mode::create_only || state.live);
  if (owned) table::note_unknown_fields(objects_, entry, result.unknown_fields);
  if (!owned && result.wrote) state.achieved = desired.digest;
  if (repair || !watched) state.ensure_attempts().note_write(repair, now);
  if (watched) return;

  table::Attempts::Done& done =
      state.attempts->done.emplace(table::Attempts::Done{.digest = desired.digest, .version = desired.version});
  done.version_after = version_of(result.object);
  if (desired.mode == Mode::patch) {
    done.content = apply::content_digest(result.object, desired);
  } else if (desired.mode != Mode::edit) {
    done.until = now + unwatched_recheck;
    queue_.requeue_at(entry.first, *done.until);
  }
}

}  // namespace hubtether::plan
