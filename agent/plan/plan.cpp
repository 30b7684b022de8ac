// What one row needs, and the reports that follow from that. Nothing here changes the planner.
#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/text.h"
#include "row.h"

namespace hubtether::plan {
namespace {

std::string rivalry(const rules::Rule& rule, const DesiredObject& winner) {
  return "it is already wanted by rule " + rule.name + (winner.source.empty() ? "" : ", " + winner.source);
}

std::string waiting_for(const LiveObject& actual) { return "its deletion waits for the finalizer " + actual.finalizers; }

}  // namespace

std::string_view to_string(State state) {
  constexpr std::array<std::string_view, 4> names{"synced", "pending", "failed", "held"};
  return names.at(static_cast<std::size_t>(state));
}

// Of the targets that cover a key, the one that says most.
const std::pair<const rules::WatchSpec, Planner::Target>* Planner::target_of(const Key& key) const {
  const std::pair<const rules::WatchSpec, Target>* best = nullptr;
  const auto worth = [](const Target& target) { return std::pair(target.freshness.current(), target.exhaustive); };
  for (const auto& target : targets_) {
    if (target.first.covers(key) && (best == nullptr || worth(target.second) > worth(best->second))) best = &target;
  }
  return best;
}

// The rule that a stored object belongs to. An object whose rule has left the config has none.
std::optional<std::size_t> Planner::rule_of(const Entry& entry) const {
  const auto& actual = entry.second->actual;
  if (!actual || !actual->owned) return std::nullopt;
  const bool unmarked_copy = entry.first.side == Side::hub && actual->rule.empty();
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if ((unmarked_copy || rules_[rule].name == actual->rule) && rules_[rule].may_own(entry.first)) return rule;
  }
  return std::nullopt;
}

// An earlier rule may yet turn out to want the object. One whose list fails keeps only what it already has.
bool Planner::may_write(const Entry& entry, const DesiredObject& wanted) const {
  for (std::size_t rule = 0; rule < wanted.rule; ++rule) {
    const Feed& earlier = feed(rule);
    if (!rules::is_owned(wanted.mode) || !rules_[rule].may_own(entry.first)) continue;
    const bool partial = !earlier.freshness.current() || earlier.setbacks.incomplete;
    if (earlier.freshness.loading() || (partial && rule_of(entry) == rule)) return false;
  }
  return feed(wanted.rule).freshness.current();
}

// Why an object that no source wants cannot be judged yet; empty text if that is only a matter of moments.
// It may have moved to any rule that can own it, so each of them must have shown that it has not.
std::optional<std::string> Planner::prune_obstacle(const Entry& entry, std::size_t rule) const {
  const auto because = [&](std::size_t other, const char* what) {
    return "not pruned while rule " + rules_[other].name + what;
  };
  for (std::size_t other = 0; other < rules_.size(); ++other) {
    if (!rules_[other].may_own(entry.first)) continue;
    const auto& [freshness, setbacks] = feed(other);
    if (freshness.loading()) return "";
    if (!freshness.current() || setbacks.blind) return because(other, " cannot list its sources");
    if (setbacks.spared.contains(entry.first)) return because(other, " has a failing source that names it");
  }
  const auto* target = target_of(entry.first);
  if (target == nullptr || !target->second.freshness.current()) return "";
  const auto& history = entry.second->history;
  if (feed(rule).setbacks.incomplete && !(history && history->witness)) return because(rule, " has a failing source");
  return std::nullopt;
}

Planner::Plan Planner::plan_orphan(const Entry& entry) const {
  const Row& row = *entry.second;
  const auto rule = rule_of(entry);
  if (!rule || row.actual->keep) return {};
  if (row.actual->terminating) {
    if (row.actual->finalizers.empty()) return {rule, State::pending};
    return {rule, State::failed, std::nullopt, waiting_for(*row.actual)};
  }
  const Hold* hold = pruner_.find(object_id(row.actual->uid));
  Plan plan{.rule = rule, .state = State::pending, .orphan = true};
  const auto obstacle = prune_obstacle(entry, *rule);
  plan.message = obstacle.value_or("");
  if (row.doomed && !obstacle) {
    plan.action = hold != nullptr && hold->reason == Hold::Reason::released ? Action::release : Action::prune;
  } else if (hold != nullptr && hold->holds()) {
    plan.state = State::held;
    plan.message = pruner_.explain(*hold);
  }
  return plan;
}

Planner::Plan Planner::plan_owned(const Entry& entry, const DesiredObject& wanted) const {
  const Row& row = *entry.second;
  const auto& actual = row.actual;
  const auto verdict = [&](State state, std::string message = "") {
    return Plan{wanted.rule, state, {}, std::move(message)};
  };
  const auto act = [&](Action action) { return Plan{wanted.rule, State::pending, action}; };

  if (wanted.mode == Mode::paused && !actual) return {};
  if (rules::is_at_rest(wanted.mode)) return verdict(State::synced);
  if (actual && actual->terminating) {
    return actual->finalizers.empty() ? verdict(State::pending) : verdict(State::failed, waiting_for(*actual));
  }
  if (actual && actual->owned && actual->applied == wanted.digest && row.verified == wanted.digest) {
    return verdict(State::synced);
  }
  const auto* target = target_of(entry.first);
  if (target != nullptr && target->second.freshness.state == Freshness::State::failed) {
    return verdict(State::failed, target->second.freshness.error);
  }
  if (target == nullptr || target->second.freshness.loading()) return verdict(State::pending);
  if (wanted.mode == Mode::create_only && actual) {
    return actual->owned && actual->keep != wanted.keep ? act(Action::remark) : verdict(State::synced);
  }
  if (wanted.mode == Mode::create_only && row.history && row.history->done) return verdict(State::synced);
  if (actual && !actual->owned && !wanted.adopt && target->second.exhaustive) {
    return verdict(State::failed, std::string(not_ours));
  }
  return act(Action::write);
}

Planner::Plan Planner::plan(const Entry& entry) const {
  if (!followed_) return {};
  const Row& row = *entry.second;
  const Offer* offer = row.winner(*followed_);
  Plan plan;
  if (offer == nullptr) {
    plan = plan_orphan(entry);
  } else if (const DesiredObject& wanted = *offer->wanted; rules::is_owned(wanted.mode)) {
    plan = plan_owned(entry, wanted);
  } else {
    const auto* done = row.history && row.history->done ? &*row.history->done : nullptr;
    const bool carried_out = done != nullptr && done->digest == wanted.digest &&
                             (done->version == wanted.version || done->version_after == wanted.version);
    plan = carried_out ? Plan{wanted.rule} : Plan{wanted.rule, State::pending, Action::write};
  }
  if (offer != nullptr && plan.action && !may_write(entry, *offer->wanted)) plan.action.reset();
  if (plan.action && row.history && !row.history->error.empty()) {
    plan.state = State::failed;
    plan.message = row.history->error;
  }
  return plan;
}

Job Planner::job_for(const Entry& entry, Action action, std::size_t rule, std::size_t hub) const {
  const auto& [key, row] = entry;
  const Offer* offer = row->winner(hub);
  const auto* target = target_of(key);
  Job job{.key = key,
          .action = action,
          .ticket = {hub, std::max(row->last_news(), offer != nullptr ? offer->received : 0)},
          .tenure = tenure_,
          .rule = rule,
          .actual = row->actual,
          .failures = row->history ? row->history->failures : 0};
  if (offer == nullptr) {
    job.api_version = target != nullptr ? target->first.api_version : "";
    return job;
  }
  job.wanted = offer->wanted;
  const DesiredObject& wanted = *job.wanted;
  job.api_version = wanted.api_version;
  job.repairs = row->achieved == wanted.digest;
  if (row->history && row->history->done && row->history->done->digest == wanted.digest) {
    job.settled = row->history->done->content;
  }
  if (job.failures > 0 || key.side == Side::hub) {
    job.look_first = true;
  } else if (!job.actual) {
    job.look_first = target == nullptr || !target->second.exhaustive;
  } else if (job.actual->owned && job.actual->applied == wanted.digest) {
    job.look_first = !job.repairs || row->content != Digest{};  // drift is certain only in what was once stored as sent
  } else {
    job.look_first = !job.actual->owned || job.actual->shared || wanted.mode == Mode::replace;
  }
  return job;
}

bool Planner::loaded(Lists lists) const {
  const auto settled = [&](const Freshness& list) {
    return lists == Lists::current_or_failed ? !list.loading()
                                             : list.current() || (list.not_served && lists != Lists::current);
  };
  // A rule's targets are opened only after its own list, so for a moment they are not even loading.
  const auto opened = [&](const rules::Rule& rule) {
    return std::ranges::all_of(rule.targets, [&](const rules::WatchSpec& target) { return targets_.contains(target); });
  };
  return followed_ && std::ranges::all_of(feeds_[*followed_], settled, &Feed::freshness) &&
         std::ranges::all_of(rules_, opened) &&
         std::ranges::none_of(targets_, [](const auto& target) { return target.second.freshness.loading(); });
}

bool Planner::uses(const rules::WatchSpec& target) const {
  return std::ranges::any_of(
      rows_, [&](const Entry& entry) { return entry.first.facet.empty() && target.covers(entry.first); });
}

rules::Outcome Planner::outcome(const DesiredObject& entry) const {
  using Outcome = rules::Outcome::State;
  const auto found = rows_.find(entry.key);
  const Offer* offer = found != rows_.end() && followed_ ? found->second->winner(*followed_) : nullptr;
  if (offer == nullptr) return {};
  const DesiredObject& winner = *offer->wanted;
  if (std::tie(winner.rule, winner.source) < std::tie(entry.rule, entry.source)) {
    return {Outcome::failed, rivalry(rules_[winner.rule], winner)};
  }
  if (winner.digest != entry.digest) return {};
  Plan now = plan(*found);
  if (now.state == State::failed) return {Outcome::failed, std::move(now.message)};
  return {now.state == State::synced ? Outcome::synced : Outcome::pending};
}

std::vector<RuleReport> Planner::report(MonoTime now) const {
  std::vector<RuleReport> reports(rules_.size());
  if (!followed_) return reports;
  const auto count = [&](std::size_t rule, State state, const auto& name, const std::string& message) {
    RuleReport& report = reports[rule];
    ++report.counts.at(static_cast<std::size_t>(state));
    if (message.empty() || report.problems.size() >= RuleReport::max_problems) return;
    report.problems.push_back({shorten(name(), 400), state, shorten(message, 800)});
  };
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    reports[rule].current = feed(rule).freshness.current();
    reports[rule].error = feed(rule).freshness.error;
    for (const auto& [target, watched] : targets_) {
      const bool ours = std::ranges::count(rules_[rule].targets, target) > 0;
      if (ours && reports[rule].error.empty()) reports[rule].error = watched.freshness.error;
    }
    for (const auto& failure : feed(rule).setbacks.failures)
      count(rule, State::failed, [&] { return failure.first; }, failure.second);
  }
  for (const Entry& entry : rows_) {
    const Row& row = *entry.second;
    const auto name = [&] { return entry.first.str(); };
    Plan verdict = plan(entry);
    if (!verdict.rule) continue;
    if (row.history && row.history->fighting(now)) {
      ++reports[*verdict.rule].fights;
      verdict.state = State::failed;
      verdict.message = fmt::format("a fight: {} keeps changing it, so repairs are slowed down",
                                    row.history->rival.empty() ? "something" : row.history->rival);
    }
    const Offer* winner = row.winner(*followed_);
    const bool one_off =
        winner != nullptr && (winner->wanted->mode == Mode::edit || winner->wanted->mode == Mode::create);
    if (!one_off || verdict.state != State::synced) count(*verdict.rule, verdict.state, name, verdict.message);
    for (const Offer& offer : row.offers) {
      if (offer.hub != followed_ || &offer == winner) continue;
      count(offer.wanted->rule, State::failed, name, rivalry(rules_[winner->wanted->rule], *winner->wanted));
    }
  }
  return reports;
}

std::optional<Action> Planner::change_under(const Entry& entry, std::size_t hub) const {
  const Row& row = *entry.second;
  if (entry.first.side != Side::worker) return std::nullopt;
  const Offer* offer = row.winner(hub);
  if (offer == nullptr) {
    const auto rule = rule_of(entry);
    const bool goes = rule && !row.actual->keep && !row.actual->terminating && !feeds_[hub][*rule].setbacks.incomplete;
    return goes ? std::optional(Action::prune) : std::nullopt;
  }
  const DesiredObject& wanted = *offer->wanted;
  bool same = rules::is_at_rest(wanted.mode);
  if (!rules::is_owned(wanted.mode)) {
    same = row.history && row.history->done && row.history->done->digest == wanted.digest;
  } else if (row.actual) {
    same |= row.verified == wanted.digest || wanted.mode == Mode::create_only || (!row.actual->owned && !wanted.adopt);
  }
  return same ? std::nullopt : std::optional(Action::write);
}

std::optional<std::size_t> Planner::count_changes_under(std::size_t hub) const {
  const auto current = [](const Feed& each) { return each.freshness.current(); };
  if (!followed_ || !std::ranges::all_of(feeds_[hub], current)) return std::nullopt;
  return std::ranges::count_if(rows_, [&](const Entry& entry) {
    const Offer* offer = entry.second->winner(hub);
    return change_under(entry, hub) && (offer == nullptr || rules_[offer->wanted->rule].syncs_objects);
  });
}

std::vector<Job> Planner::changes_under(std::size_t hub) const {
  std::vector<Job> jobs;
  for (const Entry& entry : rows_) {
    const auto action = change_under(entry, hub);
    if (!action) continue;
    const Offer* offer = entry.second->winner(hub);
    const std::size_t rule = offer != nullptr ? offer->wanted->rule : *rule_of(entry);
    if (rules_[rule].syncs_objects && feeds_[hub][rule].freshness.current())
      jobs.push_back(job_for(entry, *action, rule, hub));
  }
  return jobs;
}

}  // namespace hubtether::plan
