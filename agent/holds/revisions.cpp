#include "hubtether/holds/revisions.h"

#include <algorithm>

#include "hubtether/holds/siblings.h"

namespace hubtether::holds {

using apply::source_id;

Revisions::Revisions(const table::View& view, std::vector<InstalledApp> stored, bool guards)
    : view_(view), guards_(guards) {
  for (InstalledApp& app : stored) {
    const auto rule = std::ranges::find(view.rules, app.rule, &rules::Rule::name);
    if (rule == view.rules.end() || !rule->has_bundles) continue;
    const AppId id(rule - view.rules.begin(), source_id(app.source));
    const Revision revision = app.revision;
    apps_[id] = {std::move(app), revision};
  }
  is_idle_ = apps_.empty();
}

void Revisions::start_afresh() {
  for (auto& [id, app] : apps_) {
    app.caught_up = false;
    app.before = app.revision;
    app.lower = 0;
  }
  is_idle_ = apps_.empty();
}

const table::AppRelease* Revisions::release_on(std::size_t hub, const AppId& id) const {
  const table::Releases& releases = view_.caches.of_hub(hub)[id.first].releases;
  const auto found = releases.find(id.second);
  return found != releases.end() ? &found->second : nullptr;
}

bool Revisions::is_current(const AppId& id, Sequence current_at) const {
  return view_.cache_of(id.first).state.whole() && view_.cache_of(id.first).proven >= current_at;
}

// Where the state has no revision, the highest in the marks of the application's objects counts.
bool Revisions::add_new_apps() {
  has_listed_ = has_listed_ || is_loaded(view_, table::Lists::whole_or_failing);
  std::map<AppId, App> added;
  for (std::size_t rule = 0; has_listed_ && rule < view_.rules.size(); ++rule) {
    for (const auto& [source, release] : view_.cache_of(rule).releases) {
      if (!apps_.contains({rule, source})) added[{rule, source}] = {{view_.rules[rule].name, release.source}};
    }
  }
  if (added.empty()) return false;
  for (const Entry& entry : view_.objects.entries()) {
    const auto& live = entry.second.live;
    if (!live || !live->owned || live->revision == 0) continue;
    const DesiredObject* wanted = view_.objects.wanted(entry);
    auto rule = rule_of(view_, entry);
    if (wanted != nullptr && rule == view_.leftovers()) rule = wanted->rule;  // the rule was renamed
    if (const auto app = rule ? added.find({*rule, live->source}) : added.end(); app != added.end())
      app->second.before = app->second.revision = std::max(app->second.revision, live->revision);
  }
  apps_.merge(added);
  forget_removed();
  return true;
}

// Those with the fewest revisions go first, as they have the least to protect.
void Revisions::forget_removed() {
  std::vector<std::pair<Revision, AppId>> removed;
  for (const auto& [id, app] : apps_) {
    if (app.caught_up && release_on(*view_.objects.followed(), id) == nullptr) removed.emplace_back(app.revision, id);
  }
  std::ranges::sort(removed, std::greater());
  for (const auto& [revision, id] : removed | std::views::drop(max_removed)) apps_.erase(id);
}

bool Revisions::update(Activity activity, Sequence current_at, Sequence now) {
  if (!view_.objects.followed()) return false;
  bool has_changed = add_new_apps();
  for (auto& [id, app] : apps_) {
    const table::AppRelease* release = release_on(*view_.objects.followed(), id);
    const Revision was_lower = std::exchange(app.lower, 0);
    if (release == nullptr || !has_listed_ || !view_.cache_of(id.first).state.whole()) continue;
    if (release->revision < app.revision && !app.caught_up && guards_) continue;
    const bool catches_up = !app.caught_up && is_current(id, current_at);
    app.caught_up |= catches_up;
    bool moves = app.caught_up && release->revision != app.revision && release->obstacle.empty() &&
                 activity != Activity::stopped;
    // A removal approves the prunes of what came before it, and not of a later revision that has stopped standing.
    if (release->revision < app.revision && release->removal != rules::Release::Removal::none) moves = false;
    if (moves && release->revision < app.revision && guards_) {
      if (release->revision != was_lower) app.lower_seen_at = now;
      moves = is_current(id, app.lower_seen_at);
      app.lower = moves ? 0 : release->revision;
    }
    if (moves) app.revision = release->revision;
    app.before = app.before > 0 ? std::min(app.before, app.revision) : app.revision;
    has_changed |= catches_up || moves;
  }
  is_idle_ = std::ranges::all_of(apps_, [](const auto& each) { return each.second.caught_up; });
  return has_changed;
}

bool Revisions::settle(const std::map<AppId, Tally>& tallies, Sequence current_at) {
  bool has_changed = false;
  for (auto& [id, app] : apps_) {
    if (app.caught_up || !is_current(id, current_at)) continue;
    const Tally tally = tallies.contains(id) ? tallies.at(id) : Tally();
    const table::AppRelease* release = release_on(*view_.objects.followed(), id);
    if (release != nullptr && !release->obstacle.empty()) continue;  // its holds are not all known
    app.caught_up = release != nullptr ? tally.was_decided && !tally.is_held : !tally.is_on_worker;
    has_changed |= app.caught_up;
  }
  return has_changed;
}

// By the hub's entry for the object, or else by the object's marks.
std::optional<Revisions::AppId> Revisions::app_of(const Entry& entry, std::size_t hub) const {
  if (const HubDesired* winner = entry.second.winner(hub))
    return AppId(winner->object->rule, source_id(winner->object->source));
  const auto rule = rule_of(view_, entry);
  return rule ? std::optional(AppId(*rule, entry.second.live->source)) : std::nullopt;
}

Revisions::Rank Revisions::rank(const Entry& entry, std::size_t hub) const {
  const auto id = apps_.empty() ? std::nullopt : app_of(entry, hub);
  const table::AppRelease* release = id ? release_on(hub, *id) : nullptr;
  if (release == nullptr || !apps_.contains(*id)) return Rank::undecided;
  const App& app = apps_.at(*id);
  const bool is_followed = hub == view_.objects.followed();
  if (release->revision < app.revision)
    return !guards_ || (is_followed && app.caught_up) ? Rank::undecided : Rank::lower;
  if (!release->obstacle.empty()) return Rank::undecided;
  const Revision has = installed(entry, hub);
  return has > 0 && release->revision > has ? Rank::higher : Rank::undecided;
}

Revision Revisions::installed(const Entry& entry, std::size_t hub) const {
  const auto id = app_of(entry, hub);
  if (!id || !apps_.contains(*id)) return 0;
  const App& app = apps_.at(*id);
  const ObjectState& state = entry.second;
  const Revision of_app = hub == view_.objects.followed() ? app.before : app.revision;
  Revision has = state.history.revision > 0 ? state.history.revision : of_app;
  if (const LiveObject* live = state.standing()) {
    // The marks of an object that has no revision may name a bundle that it has left since.
    const bool is_the_apps = live->owned && live->source == id->second &&
                             (live->revision > 0 || state.history.revision > 0 || state.winner(hub) != nullptr);
    // The mark stays as it is when the hub goes back to a revision that has the same content.
    if (state.history.revision == 0) has = std::max(has, live->revision);
    if (!is_the_apps) has = 0;
  }
  return has;
}

bool Revisions::is_unknown(const DesiredObject& desired) const {
  if (desired.revision == 0) return false;
  const auto app = apps_.find({desired.rule, source_id(desired.source)});
  if (app == apps_.end() || app->second.lower > 0) return true;
  return desired.revision > app->second.revision ? !has_listed_ || !app->second.caught_up
                                                 : desired.revision < app->second.revision && !has_listed_;
}

bool Revisions::has_taken(const DesiredObject& desired) const {
  const auto app = apps_.find({desired.rule, source_id(desired.source)});
  return desired.revision == 0 || (app != apps_.end() && app->second.revision == desired.revision);
}

rules::Release::Removal Revisions::removal_of(const Entry& orphan) const {
  auto id = apps_.empty() ? std::nullopt : app_of(orphan, *view_.objects.followed());
  if (const auto& seen = orphan.second.orphan; id && seen && seen->source.id.value_or(0) != apply::unknown_source)
    id->second = *seen->source.id;
  const table::AppRelease* release = id ? release_on(*view_.objects.followed(), *id) : nullptr;
  const bool is_taken = release != nullptr && release->obstacle.empty() && apps_.contains(*id) &&
                        apps_.at(*id).revision == release->revision;
  return is_taken ? release->removal : rules::Release::Removal::none;
}

bool Revisions::approves_prune(const Entry& orphan) const {
  using enum rules::Release::Removal;
  const auto removal = removal_of(orphan);
  return removal == cascading || (removal == keeping_data && !takes_data_along(orphan));
}

std::vector<InstalledApp> Revisions::memory() const {
  std::vector<InstalledApp> stored;
  for (const auto& [id, app] : apps_) {
    if (app.revision > 0) stored.push_back(static_cast<const InstalledApp&>(app));
  }
  return stored;
}

}  // namespace hubtether::holds
