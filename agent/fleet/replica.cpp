#include "hubtether/fleet/replica.h"

#include <algorithm>

namespace hubtether::fleet {

Replica::Replica(const FleetFile& file, Roster& roster)
    : file_(file),
      roster_(roster),
      settings_(file.common().election_settings()),
      brake_{file.common().prune.max_percent},
      table_(file, roster) {}

std::optional<CopyStep> Replica::step_at(const Place& place) const {
  const auto row = table_.rows().find(place.first);
  auto step = row == table_.rows().end() ? std::nullopt : step_for(context_, place.first, row->second, place.second);
  const auto standing = standings_.find(place);
  if (!step || step->action != CopyAction::remove || step->obstacle != CopyObstacle::none) return step;
  const Deletion deletion = standing == standings_.end() ? Deletion::unjudged : standing->second.deletion;
  if (deletion == Deletion::braked) {
    step->obstacle = CopyObstacle::mass;
    step->why = "too many sources have gone from " + settings_.hubs[step->from].name + " at once";
  }
  return step;
}

bool Replica::redirect(const std::string& worker) {
  const auto direction = direction_of(worker, roster_.member(worker), table_, settings_);
  if (!direction) return directions_.erase(worker) > 0;
  readership_.add(worker);
  const bool is_new = !directions_.contains(worker) || directions_.at(worker) != *direction;
  directions_[worker] = *direction;
  return is_new;
}

std::optional<MonoTime> Replica::advance(MonoTime now) {
  SourceTable::Changes changes = table_.take_changes();
  for (const auto& [worker, direction] : changes.everything ? directions_ : Directions())
    changes.workers.insert(worker);
  for (const std::string& worker : changes.workers) changes.everything |= redirect(worker);
  if (changes.everything) {
    redirected_at_ = table_.next_sequence();
    for (auto row = table_.rows().begin(); row != table_.rows().end();) review(SourceRef((row++)->first), now);
  } else {
    for (const SourceRef& source : changes.sources) review(source, now);
  }
  std::optional<MonoTime> again = judge_deletions(now);
  for (const auto& queue : queues_) {
    const auto later = queue.upper_bound({now, std::numeric_limits<Sequence>::max()});
    if (later != queue.end()) again = std::min(again.value_or(MonoTime::max()), later->first.first);
  }
  return again;
}

void Replica::review(const SourceRef& source, MonoTime now) {
  const auto row = table_.rows().find(source);
  if (row == table_.rows().end()) return;
  bool is_anywhere = false;
  std::optional<Digest> agreed;
  bool all_agree = true;
  for (std::size_t hub = 0; hub < settings_.hubs.size(); ++hub) {
    const Place place{source, hub};
    const std::optional<CopyStep> step = step_at(place);
    note(place, step, now);
    // A copy that is on its way needs the row, which says that its source was seen to go.
    is_anywhere |= row->second.hubs[hub].copy != nullptr || standings_.contains(place);
    if (step) all_agree &= step->is_in_step() && step->is_sure;
    if (step) agreed = step->content;
  }
  if (agreed && all_agree) {
    row->second.agreed = *agreed;
    row->second.is_in_doubt = false;
  }
  if (!is_anywhere) table_.rows().erase(row);
}

void Replica::note(const Place& place, const std::optional<CopyStep>& step, MonoTime now) {
  if (!step && !standings_.contains(place)) return;
  Standing& standing = standings_[place];
  const bool was_in_step = standing.action <= CopyAction::mark, was_deletion = standing.action == CopyAction::remove;
  standing.action = step ? step->action : CopyAction::none;
  standing.obstacle = step ? step->obstacle : CopyObstacle::none;
  if (was_in_step) standing.since = now;
  if (standing.action == CopyAction::none) standing.failures = 0;
  if (standing.action != CopyAction::remove || !was_deletion) standing.deletion = Deletion::unjudged;

  const bool is_free = standing.action != CopyAction::none && standing.obstacle == CopyObstacle::none;
  const bool waits_for_brake =
      is_free && standing.action == CopyAction::remove && standing.deletion == Deletion::unjudged;
  if (waits_for_brake && (!was_deletion || !quiet_at_.contains(place.first.ns)))
    quiet_at_[place.first.ns] = now + Brake::pause;
  if (!is_free || waits_for_brake || standing.failures == 0) dequeue(standing);
  if (is_free && !waits_for_brake && !standing.is_running && !standing.turn) enqueue(place, standing, now);
  if (!step && !standing.is_running) standings_.erase(place);
}

void Replica::enqueue(const Place& place, Standing& standing, MonoTime due) {
  const auto& slots = table_.rows().at(place.first).hubs;
  const std::size_t rank = standing.action == CopyAction::mark              ? 2
                           : std::ranges::any_of(slots, &Slot::was_watched) ? 0
                                                                            : 1;
  // By when it fell behind, so that a source which keeps changing keeps its turn.
  standing.turn = {standing.failures > 0 ? due : standing.since, table_.next_sequence()};
  queues_.at(rank).emplace(*standing.turn, place);
}

void Replica::dequeue(Standing& standing) {
  if (!standing.turn) return;
  for (auto& queue : queues_) queue.erase(*standing.turn);
  standing.turn.reset();
}

// As on a worker, the brake is for each namespace's sources of one kind, and for all together.
std::optional<MonoTime> Replica::judge_deletions(MonoTime now) {
  std::set<std::string> quiet;
  std::optional<MonoTime> again;
  for (const auto& [ns, at] : quiet_at_) {
    at <= now ? void(quiet.insert(ns)) : void(again = std::min(again.value_or(at), at));
  }
  if (quiet.empty()) return again;
  std::erase_if(quiet_at_, [&](const auto& each) { return quiet.contains(each.first); });
  std::erase_if(recent_, [&](const RecentDeletion& each) { return now - each.at >= Brake::window; });

  std::map<Place, Brake::Share> shares;
  const auto groups_of = [](const Place& place) {
    const auto& [source, hub] = place;
    return std::array{Place{{source.api_version, source.kind, source.ns}, hub}, Place{{}, hub}};
  };
  const auto count = [&](const Place& place, bool is_going) {
    for (const Place& group : groups_of(place)) {
      ++shares[group].of;
      shares[group].going += is_going ? 1 : 0;
    }
  };
  for (const RecentDeletion& each : recent_) count(each.place, true);
  std::vector<Place> due;
  for (const auto& [place, standing] : standings_) {
    if (standing.action == CopyAction::create || table_.is_record(place.first)) continue;
    count(place, standing.action == CopyAction::remove);
    if (standing.action == CopyAction::remove && standing.obstacle == CopyObstacle::none &&
        standing.deletion == Deletion::unjudged && quiet.contains(place.first.ns))
      due.push_back(place);
  }
  for (const Place& place : due) {
    const auto [own, all] = groups_of(place);
    const bool is_all_missing = brake_.is_on() && shares[all].going == shares[all].of &&
                                !table_.rows().at(place.first).hubs[step_at(place)->from].was_watched;
    const bool is_mass = is_all_missing || brake_.is_too_many(shares[own]) || brake_.is_too_many(shares[all]);
    standings_.at(place).deletion = is_mass ? Deletion::braked : Deletion::cleared;
    note(place, step_at(place), now);
  }
  return again;
}

std::vector<CopyStep> Replica::steps_for(std::size_t hub) const {
  std::vector<CopyStep> steps;
  for (const auto& [place, standing] : standings_) {
    if (place.second == hub && standing.action > CopyAction::mark) steps.push_back(step_at(place).value());
  }
  return steps;
}

std::optional<CopyStep> Replica::next_step(MonoTime now) {
  for (auto& queue : queues_) {
    if (queue.empty() || queue.begin()->first.first > now) continue;
    const Place place = queue.begin()->second;
    Standing& standing = standings_.at(place);
    dequeue(standing);
    standing.is_running = true;
    return step_at(place);
  }
  return std::nullopt;
}

Sequence Replica::received(const CopyStep& step) const {
  const auto row = table_.rows().find(step.source);
  if (row == table_.rows().end()) return redirected_at_;
  return std::max({redirected_at_, row->second.hubs[step.from].changed, row->second.hubs[step.to].changed});
}

bool Replica::still_stands(const CopyStep& step) const {
  const std::optional<CopyStep> now = step_at({step.source, step.to});
  return now && now->from == step.from && now->to_version == step.to_version && now->action != CopyAction::none &&
         (now->action == CopyAction::remove) == (step.action == CopyAction::remove) &&
         (now->obstacle == CopyObstacle::none || now->obstacle == step.obstacle);
}

void Replica::finish(const CopyStep& step, const Result<>& outcome, MonoTime now) {
  const Place place{step.source, step.to};
  Standing& standing = standings_.at(place);
  standing.is_running = false;
  standing.failures = outcome ? 0 : standing.failures + 1;
  standing.error = outcome ? "" : outcome.error().message;
  if (outcome && step.action == CopyAction::remove) recent_.push_back({now, place});
  if (!outcome) enqueue(place, standing, now + backoff(standing.failures - 1, 20ms, 10s));
  review(step.source, now);
}

std::vector<StandbyStatus> Replica::status(MonoTime now) const {
  std::vector<StandbyStatus> all;
  for (std::size_t hub = 0; hub < settings_.hubs.size(); ++hub) {
    StandbyStatus& status = all.emplace_back(StandbyStatus{settings_.hubs[hub].name});
    for (std::size_t collection = 0; collection <= table_.reports() && status.error.empty(); ++collection)
      status.error = table_.why_unsure(hub, collection);
  }
  for (const auto& [place, standing] : standings_) {
    StandbyStatus& status = all[place.second];
    if (standing.action <= CopyAction::mark) {
      ++status.in_step;
      continue;
    }
    // A first failure is most often a race with another instance.
    const bool is_left = standing.obstacle > CopyObstacle::waiting, has_failed = !is_left && standing.failures > 1;
    ++(is_left ? status.left_alone : has_failed ? status.failed : status.pending);
    if (!is_left) status.lag = std::max(status.lag, now - standing.since);
    if ((has_failed || standing.obstacle != CopyObstacle::none) && status.problems.size() < StandbyStatus::max_problems)
      status.problems.push_back({place.first.str(), standing.obstacle == CopyObstacle::none
                                                        ? standing.error
                                                        : step_at(place).value_or(CopyStep()).why});
  }
  return all;
}

}  // namespace hubtether::fleet
