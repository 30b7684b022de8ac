// The revision that the worker has of each application, and how a hub's compares with it. Pure.
//
// A lower revision is older, even if the worker never saw it, until the hub has caught up on the application. A higher
// one is never older. Between equal ones, which differ when a value does, the rollback guard goes by the content.
#pragma once

#include "hubtether/holds/holds.h"

namespace hubtether::holds {

using rules::Revision;

// As it is stored. It outlasts the application, so that a hub which has missed the deletion cannot bring it back.
struct InstalledApp {
  std::string rule, source;
  Revision revision = 0;
  bool caught_up = false;  // the followed hub has
};

class Revisions {
 public:
  enum class Rank { lower, undecided, higher };
  using AppId = std::pair<std::size_t, apply::SourceId>;  // with the rule
  struct App : InstalledApp {
    Revision before = 0;  // when the followed hub started afresh, or this process did
    // The hub has gone back to this one. That counts once it is proven, as the hub may have been restored.
    Revision lower = 0;
    Sequence lower_seen_at = 0;
  };

  static constexpr std::size_t max_removed = 100;  // applications that are remembered after they have gone

  // `view` must outlive it. Without `guards`, the followed hub may always go back.
  Revisions(const table::View& view, std::vector<InstalledApp> stored, bool guards);

  void start_afresh();
  // Takes what the followed hub has, before any of it is written. Its copy is current if it was proven at `current_at`.
  // True if something has changed; that must be stored before the next write.
  bool update(Activity activity, Sequence current_at, Sequence now);

  // How the objects of an application stand while the hub has not caught up on it.
  struct Tally {
    bool is_held = false, was_decided = false, is_on_worker = false;
  };
  // The hub has caught up once an operator has decided on all of its holds, or neither it nor the worker has the
  // application.
  bool settle(const std::map<AppId, Tally>& tallies, Sequence current_at);

  Rank rank(const Entry& entry, std::size_t hub) const;  // of what that hub has for the object, or of its absence
  // The revision from which the worker has the object as it is, or its absence; 0 if it is from none.
  Revision installed(const Entry& entry, std::size_t hub) const;
  bool is_unknown(const DesiredObject& desired) const;  // it is too early to tell which revision the worker has
  bool has_taken(const DesiredObject& desired) const;   // its revision is the worker's, and not just a frozen hub's
  rules::Release::Removal removal_of(const Entry& orphan) const;
  bool approves_prune(const Entry& orphan) const;
  std::optional<AppId> app_of(const Entry& entry, std::size_t hub) const;

  bool is_idle() const { return is_idle_; }  // the followed hub has caught up on all
  const std::map<AppId, App>& apps() const { return apps_; }
  std::vector<InstalledApp> memory() const;

 private:
  const table::AppRelease* release_on(std::size_t hub, const AppId& id) const;
  bool is_current(const AppId& id, Sequence current_at) const;
  bool add_new_apps();
  void forget_removed();

  const table::View& view_;
  bool guards_;
  std::map<AppId, App> apps_;
  bool has_listed_ = false;  // the worker's objects, whose marks stand in for a lost state
  bool is_idle_ = false;
};

}  // namespace hubtether::holds
