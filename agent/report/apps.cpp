#include "apps.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::report {
namespace {

std::string app_name(const std::string& source) { return shorten(source.substr(source.find('/') + 1), 253); }

// A removal is under way for as long as any object has yet to go, whatever else must stay.
int severity(State state, bool is_removal) {
  if (state == State::failed) return 4;
  if (state == State::held || state == State::pending) return (state == State::pending) == is_removal ? 3 : 2;
  return state == State::unhealthy ? 1 : 0;
}

}  // namespace

AppTally::AppTally(const View& view, std::size_t rule) : view_(view), rule_(rule) {
  if (!view.rules[rule].has_bundles) return;
  for (const auto& [id, installed] : view.guard.revisions().apps()) {
    if (id.first == rule && installed.revision > 0)
      apps_[id.second] = {{.name = app_name(installed.source), .revision = installed.revision}, State::synced, true};
  }
  if (!view.objects.followed()) return;
  const table::RuleCache& cache = view.cache_of(rule);
  for (const auto& [id, release] : cache.releases) {
    App& app = apps_[id];
    app.status.name = app_name(release.source);
    app.status.wanted = release.revision;
    app.is_leaving = app.is_removed_by_hub = release.removal != rules::Release::Removal::none;
    if (!release.obstacle.empty()) {
      note(app, release.has_mistake ? State::failed : State::held, [&why = release.obstacle] { return why; });
    } else if (release.revision > app.status.revision) {
      note(app, State::pending, [] { return "it waits until the agent is Following"; });
    }
  }
  for (const auto& failure : cache.failures.errors) {
    if (App* app = failure.first != rules::all_sources_like(failure.first) ? find(failure.first) : nullptr)
      note(*app, State::failed, [&] { return failure.second; });
  }
}

AppTally::App* AppTally::find(const std::string& source) {
  if (!view_.rules[rule_].has_bundles) return nullptr;
  const apply::SourceId id = apply::source_id(source);
  if (!apps_.contains(id) && ++unnumbered_ > max_unnumbered) return nullptr;
  App& app = apps_[id];
  if (app.status.name.empty()) app.status.name = app_name(source);
  app.is_leaving = app.is_removed_by_hub;
  return &app;
}

void AppTally::note(App& app, State state, const std::function<std::string()>& message) {
  if (severity(state, app.is_removed_by_hub) <= severity(app.worst, app.is_removed_by_hub)) return;
  app.worst = state;
  app.status.message = shorten(message(), 300);
}

void AppTally::add(const Entry& entry, const std::string& source, State state, const std::string& message) {
  if (state == State::synced) return add_synced(source);
  App* app = find(source);
  if (app == nullptr) return;
  note(*app, state,
       [&] { return entry.first.str() + ": " + (message.empty() ? "it has yet to be applied" : message); });
}

// What an earlier revision has left is no part of this one, unless that is all there is or the hub has gone back.
void AppTally::note_orphan(const Entry& entry, const ObjectVerdict& verdict) {
  const auto found = apps_.find(entry.second.live->source);
  if (found == apps_.end() || entry.second.live->terminating) return;  // the rest is up to its finalizers
  App& app = found->second;
  const auto message = [&] {
    return entry.first.str() + ": " + (verdict.message.empty() ? "it has yet to be deleted" : verdict.message);
  };
  if (!app.is_leaving && app.status.wanted >= app.status.revision) {
    if (verdict.state == State::held && app.status.message.empty()) app.status.message = shorten(message(), 300);
  } else {
    const bool is_to_go = verdict.state == State::held && view_.guard.revisions().approves_prune(entry);
    note(app, is_to_go ? State::pending : verdict.state, message);
  }
}

std::vector<AppStatus> AppTally::sum_up() {
  for (const std::string* source : well_) find(*source);
  for (const auto& [entry, verdict] : orphans_) note_orphan(*entry, verdict);
  const bool is_known =
      has_seen_every_object(view_, table::Lists::whole_or_failing) && view_.cache_of(rule_).state.whole();
  std::vector<AppStatus> all;
  for (auto [id, app] : apps_) {
    if (app.is_leaving && !is_known)
      note(app, State::pending, [] { return "the agent has yet to list all that it needs"; });
    app.status.rule = view_.rules[rule_].name;
    app.status.state = app.worst != State::synced ? to_string(app.worst)
                       : app.is_leaving           ? AppStatus::deleted
                                                  : AppStatus::healthy;
    all.push_back(std::move(app.status));
  }
  std::ranges::sort(all, {}, &AppStatus::name);
  return all;
}

}  // namespace hubtether::report
