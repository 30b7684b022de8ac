// When the planner's work happens: the queue, retries, and reviews of what no source wants.
#include <algorithm>

#include "row.h"

namespace hubtether::plan {
namespace {

constexpr int prune_wave = 1000;
constexpr Duration review_spacing = 100ms;  // a review passes over every row
constexpr Duration row_lingers = 10s;
constexpr Duration longest_retry = 5s;
constexpr Duration unwatched_recheck = 5s;

bool is_precious(const Key& key) {
  if (key.group == "apiextensions.k8s.io") return key.kind == "CustomResourceDefinition";
  return key.group.empty() &&
         (key.kind == "Namespace" || key.kind == "PersistentVolume" || key.kind == "PersistentVolumeClaim");
}

}  // namespace

// Files the row where its plan puts it. May erase it.
void Planner::touch(Entry& entry, MonoTime now) {
  ++revision_;
  Row& row = *entry.second;
  const Offer* offer = followed_ ? row.winner(*followed_) : nullptr;
  if (offer != nullptr) {
    row.doomed = false;
    if (row.history) row.history->witness.reset();
    if (row.actual && !pruner_.ledger().holds.empty()) pruner_.source_returned(object_id(row.actual->uid));
  }
  if (running_.contains(&entry)) return;

  const Plan next = plan(entry);
  const bool ready = next.action && (!row.history || now >= row.history->retry_at);
  if (!ready && row.queued) queue_.erase(*std::exchange(row.queued, std::nullopt));
  if (ready && !row.queued) {
    row.queued = {Lane{entry.first.side, row.history && row.history->failures > 0},
                  offer != nullptr ? offer->wanted->wave : prune_wave, gate_.next_sequence()};
    queue_[*row.queued] = &entry;
  }
  if (next.action && !ready) alarms_.emplace(row.history->retry_at, entry.first);
  if (next.orphan && !row.doomed) review_by(std::max(now, reviewed_at_ + review_spacing));
  if (!next.action && row.history && next.state != State::pending) {
    row.history->failures = 0;
    row.history->error.clear();
  }

  if (!row.offers.empty() || row.actual) return;
  // The object of a released source may yet be listed, and would then be taken for merely missing.
  if (row.history && row.history->witness && row.history->witness->release) {
    const auto* target = target_of(entry.first);
    if (target == nullptr || !target->second.freshness.current()) return;
  }
  // An edit leaves its feed each time it is done, and a fight over it can be seen only if the row stays.
  if (row.history && now < row.history->repaired_at + row_lingers) {
    alarms_.emplace(row.history->repaired_at + row_lingers, entry.first);
  } else {
    rows_.erase(rows_.find(entry.first));
  }
}

void Planner::touch_all(MonoTime now) {
  ++revision_;
  for (auto next = rows_.begin(); next != rows_.end();) touch(*next++, now);
  if (!pruner_.ledger().holds.empty() || pruner_.ledger().hold_all) review_by(now);
}

void Planner::review(MonoTime now) {
  ++revision_;
  review_at_.reset();
  reviewed_at_ = now;
  struct Tally {
    std::size_t owned = 0;
    std::vector<Orphan> orphans;
    std::vector<Entry*> entries;
  };
  std::vector<Tally> tallies(rules_.size());
  std::vector<ObjectId> unwanted;
  for (Entry& entry : rows_) {
    Row& row = *entry.second;
    const auto rule = rule_of(entry);
    if (!rule || row.actual->terminating) continue;
    const bool wanted = row.winner(*followed_) != nullptr;
    if (wanted || !row.actual->keep) ++tallies[*rule].owned;
    if (wanted || row.actual->keep) continue;
    const ObjectId id = unwanted.emplace_back(object_id(row.actual->uid));
    const auto* witness = row.history && row.history->witness ? &*row.history->witness : nullptr;
    if (witness != nullptr && witness->release) pruner_.release(id);
    if (prune_obstacle(entry, *rule)) {
      pruner_.suspend(id);
      continue;
    }
    tallies[*rule].orphans.push_back({id, witness != nullptr, is_precious(entry.first)});
    tallies[*rule].entries.push_back(&entry);
  }

  for (std::size_t rule = 0; rule < tallies.size(); ++rule) {
    Tally& tally = tallies[rule];
    if (const auto again = pruner_.review(rule, tally.orphans, tally.owned, now)) review_by(*again);
    for (std::size_t i = 0; i < tally.orphans.size(); ++i) {
      Row& row = *tally.entries[i]->second;
      if (std::exchange(row.doomed, tally.orphans[i].due) == tally.orphans[i].due) continue;
      row.decided = gate_.next_sequence();  // the fence is asked after the wait, not before
      touch(*tally.entries[i], now);
    }
  }
  const auto current = [](const auto& target) {
    return target.second.freshness.current() || target.second.freshness.not_served;
  };
  if (loaded(Lists::current_or_not_served) && std::ranges::all_of(targets_, current)) {
    std::ranges::sort(unwanted);
    pruner_.sweep(unwanted);
  }
}

std::optional<MonoTime> Planner::advance(MonoTime now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    const auto found = rows_.find(alarms_.extract(alarms_.begin()).value().second);
    if (found == rows_.end()) continue;
    const auto& history = found->second->history;
    if (history && history->done && history->done->until && *history->done->until <= now) history->done.reset();
    touch(*found, now);
  }
  if (followed_ && review_at_ && *review_at_ <= now) review(now);
  std::optional<MonoTime> next = followed_ ? review_at_ : std::nullopt;
  if (!alarms_.empty()) next = std::min(next.value_or(MonoTime::max()), alarms_.begin()->first);
  return next;
}

std::optional<Job> Planner::next_job(const std::function<bool(Lane)>& has_room) {
  for (const Side side : {Side::worker, Side::hub}) {
    for (const bool retry : {true, false}) {
      if (auto job = has_room({side, retry}) ? next_job_in({side, retry}) : std::nullopt) return job;
    }
  }
  return std::nullopt;
}

std::optional<Job> Planner::next_job_in(Lane lane) {
  auto queued = queue_.lower_bound({lane, std::numeric_limits<int>::min(), 0});
  while (queued != queue_.end() && std::get<Lane>(queued->first) == lane) {
    Entry& entry = *queued->second;
    const Offer* offer = entry.second->winner(*followed_);
    const auto comes_first = [&](const auto& running) {
      const DesiredPtr& other = running.second;
      return other && other->rule == offer->wanted->rule && other->source == offer->wanted->source &&
             other->wave < offer->wanted->wave;
    };
    if (offer != nullptr && std::ranges::any_of(running_, comes_first)) {
      ++queued;
      continue;
    }
    queued = queue_.erase(queued);
    entry.second->queued.reset();
    const Plan next = plan(entry);
    if (!next.action) continue;
    Job job = job_for(entry, *next.action, *next.rule, *followed_);
    running_[&entry] = job.wanted;
    return job;
  }
  return std::nullopt;
}

// A write goes ahead with the content that it was fenced for, or a busy source would never get through.
bool Planner::still_wanted(const Job& job) const {
  const Entry& entry = *rows_.find(job.key);
  if (job.tenure != tenure_) return false;
  if (!job.wanted) return plan(entry).action == job.action && entry.second->last_news() <= job.ticket.received;
  const Offer* offer = entry.second->winner(*followed_);
  return offer != nullptr && !rules::is_at_rest(offer->wanted->mode);
}

void Planner::note_success(Entry& entry, const Job& job, const JobResult& result, MonoTime now) {
  Row& row = *entry.second;
  if (job.action == Action::prune) {
    pruner_.pruned(job.rule, object_id(job.actual->uid), now);
    if (row.actual && row.actual->uid == job.actual->uid) row.actual->terminating = true;
  } else if (job.action == Action::release) {
    pruner_.object_gone(object_id(job.actual->uid));
    if (row.actual) row.actual->owned = false;
  }
  if (job.action != Action::write) return;

  const DesiredObject& wanted = *job.wanted;
  const bool one_off = !rules::is_owned(wanted.mode);
  if (result.wrote && (one_off ? std::exchange(row.achieved, wanted.digest) == wanted.digest : job.repairs)) {
    History& history = row.past();
    history.repairs = history.recent_repairs(now) + 1;
    history.repaired_at = now;
    if (history.fighting(now)) history.retry_at = now + history.repair_delay();
  }
  if (!one_off && (wanted.mode != Mode::create_only || row.actual)) return;
  History& history = row.past();
  history.repaired_at = history.repairs == 0 ? now : history.repaired_at;
  history.done = {wanted.digest, {}, wanted.version, wanted.version};
  if (wanted.mode == Mode::patch) {
    history.done->content = content_digest(result.object);
    history.done->version_after = text_at(result.object, "metadata", "resourceVersion");
  } else if (wanted.mode != Mode::edit) {
    history.done->until = now + unwatched_recheck;
    alarms_.emplace(*history.done->until, entry.first);
  }
}

void Planner::finish(const Job& job, const JobResult& result, MonoTime now) {
  Entry& entry = *rows_.find(job.key);
  Row& row = *entry.second;
  running_.erase(&entry);
  const bool about_another_hub = job.tenure != tenure_ && job.key.side == Side::hub;
  if (about_another_hub) return touch(entry, now);

  // What a watch has said since the job began is newer than anything that the job saw, unless the job wrote.
  const auto* target = target_of(job.key);
  const bool watch_spoke = row.changed > job.ticket.received;
  if (job.key.facet.empty() && !result.object.is_null() && (row.actual || !watch_spoke)) {
    const bool settled =
        result.outcome && job.action == Action::write && (result.wrote || job.wanted->mode != Mode::create_only);
    record(entry, result.object, settled ? job.wanted.get() : nullptr);
    row.seen = gate_.next_sequence();
    if (!row.actual->owned && (target == nullptr || !target->second.exhaustive)) forget_object(row);  // unwatched
  } else if (result.absent && !watch_spoke) {
    forget_object(row);
  }

  if (result.outcome) {
    if (row.history) {
      row.history->failures = 0;
      row.history->error.clear();
    }
    note_success(entry, job, result, now);
  } else if (const Error& error = result.outcome.error(); error.fault != Fault::stopped) {
    History& history = row.past();
    // A first conflict or refusal for load is routine, and not worth a report.
    if (history.failures > 0 || (error.status != 409 && error.status != 429)) history.error = error.message;
    history.retry_at = now + backoff(history.failures++, 50ms, longest_retry);
  }
  touch(entry, now);
}

}  // namespace hubtether::plan
