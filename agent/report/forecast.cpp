#include "hubtether/report/forecast.h"

namespace hubtether::report {
namespace {

constexpr std::size_t most_examples = 3;

bool is_in_place(const View& view, const ObjectState& state, const DesiredObject& desired) {
  if (rules::is_at_rest(desired.mode) || desired.mode == Mode::edited) return true;
  if (!rules::is_owned(desired.mode)) {
    return state.attempts && state.attempts->done && state.attempts->done->digest == desired.digest;
  }
  if (state.standing() == nullptr) return view.runs.has_run(desired);
  return state.verified == desired.digest || desired.mode == Mode::create_only || !state.live->may_take(desired);
}

std::optional<Difference> difference_under(const View& view, const Entry& entry, std::size_t hub) {
  const ObjectState& state = entry.second;
  if (entry.first.side != Side::worker) return std::nullopt;
  if (const HubDesired* winner = state.winner(hub)) {
    if (is_in_place(view, state, *winner->object)) return std::nullopt;
    return Difference{&entry, Action::write, winner->object->rule, view.guard.would_hold(entry, hub)};
  }
  const auto rule = rule_of(view, entry);
  const bool goes =
      rule && !state.live->keep && !state.live->terminating && !view.caches.of_hub(hub)[*rule].failures.incomplete;
  return goes ? std::optional(Difference{&entry, Action::prune, *rule}) : std::nullopt;
}

// Unlike a prune, this also finds an object that is kept, or whose source on that hub is broken.
bool is_only_on_followed(const View& view, const Entry& entry, std::size_t hub) {
  const auto is_wanted = [](const HubDesired* winner) {
    return winner != nullptr && !rules::is_at_rest(winner->object->mode);
  };
  const HubDesired* followed = view.objects.winner(entry);
  return entry.first.side == Side::worker && is_wanted(followed) && rules::is_owned(followed->object->mode) &&
         view.rules[followed->object->rule].syncs_objects && !is_wanted(entry.second.winner(hub));
}

// A hub is not behind for lacking what the followed hub has let go of too.
bool is_given_up(const View& view, const Entry& entry, std::size_t rule) {
  const table::RuleCache& followed = view.cache_of(rule);
  return view.objects.winner(entry) == nullptr && followed.state.whole() && !followed.failures.incomplete &&
         !view.guard.is_behind(entry);
}

void add_example(std::vector<std::string>& names, const Entry& entry) {
  if (names.size() < most_examples) names.push_back(entry.first.str());
}

// The objects may be the same, but a lower revision would be held at its first change.
void add_missed_revisions(const View& view, std::size_t hub, Forecast& counts) {
  for (const auto& [id, app] : view.guard.revisions().apps()) {
    const table::Releases& releases = view.caches.of_hub(hub)[id.first].releases;
    if (!releases.contains(id.second) || releases.at(id.second).revision >= app.revision) continue;
    if (++counts.lacks <= most_examples)
      counts.first_lacking.push_back("revision " + std::to_string(app.revision) + " of " + app.source);
  }
}

}  // namespace

std::vector<Difference> differences_under(const View& view, std::size_t hub) {
  std::vector<Difference> differences;
  for (const Entry* entry : view.objects.unsettled()) {
    const auto difference = difference_under(view, *entry, hub);
    if (difference && view.rules[difference->rule].syncs_objects &&
        view.caches.of_hub(hub)[difference->rule].state.whole()) {
      differences.push_back(*difference);
    }
  }
  return differences;
}

std::optional<Forecast> forecast(const View& view, std::size_t hub) {
  if (!view.objects.followed()) return std::nullopt;
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    if (!view.rules[rule].takes_leftovers && !view.caches.of_hub(hub)[rule].state.whole()) return std::nullopt;
  }
  Forecast counts;
  const auto is_ahead = [&](const Entry& entry) {
    return view.guard.rank(entry, hub) == holds::Revisions::Rank::higher;
  };
  for (const Difference& difference : differences_under(view, hub)) {
    ++counts.changes;
    counts.rollbacks += difference.is_rollback ? 1 : 0;
    counts.prunes += difference.action == Action::prune ? 1 : 0;
    if (difference.is_rollback) add_example(counts.first_older, *difference.entry);
    if (difference.action != Action::prune || is_only_on_followed(view, *difference.entry, hub)) continue;
    if (is_given_up(view, *difference.entry, difference.rule) || is_ahead(*difference.entry)) continue;
    ++counts.lacks;
    add_example(counts.first_lacking, *difference.entry);
  }
  for (const Entry* entry : view.objects.unsettled()) {
    if (!is_only_on_followed(view, *entry, hub) || is_ahead(*entry)) continue;
    ++counts.lacks;
    add_example(counts.first_lacking, *entry);
  }
  if (counts.lacks + counts.rollbacks == 0) add_missed_revisions(view, hub, counts);
  return counts;
}

std::optional<std::string> why_unreadable(const View& view, std::size_t hub) {
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    if (view.rules[rule].takes_leftovers || !view.rules[rule].syncs_objects) continue;
    const auto& [state, failures, proven, releases] = view.caches.of_hub(hub)[rule];
    const std::string prefix = "rule " + view.rules[rule].name + ": ";
    if (!state.error.empty()) return prefix + state.error;
    if (!state.whole()) return prefix + "its sources have not been listed yet";
    for (const auto& [source, error] : failures.errors) {
      if (source == rules::all_sources_like(source)) return prefix + error;
    }
    if (failures.blind) return prefix + (failures.errors.empty() ? "a list fails" : failures.errors.begin()->second);
  }
  return std::nullopt;
}

}  // namespace hubtether::report
