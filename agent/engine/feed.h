// A feed keeps the planner told of what one rule wants while one hub is followed. Every hub's feeds run all the time,
// which is what keeps a standby warm.
#pragma once

#include "hubtether/kube/watcher.h"
#include "hubtether/plan/planner.h"

namespace hubtether::engine {
using namespace plan;

class WatchedCollection;

struct HubView {
  kube::Client* client = nullptr;
  Json record;  // null while there is none
  std::optional<rules::Inputs::Tenure> tenure;
  std::uint64_t version = 0;  // moves when either of those does
  std::uint64_t gaps = 0;     // moves when the record was away
};

// What the engine shares with its feeds.
struct Surroundings {
  const std::vector<rules::Rule>& rules;
  kube::Client& worker;
  Planner& planner;
  Gate& gate;
  Scope& scope;
  Duration hub_retry;
  std::vector<HubView> hubs;
  Signal work;  // there may be something to render or to write

  std::map<std::pair<std::string, std::string>, bool> namespaced;  // by group and kind
  std::uint64_t targets_version = 0;
  std::map<std::pair<const kube::Client*, rules::WatchSpec>, std::weak_ptr<WatchedCollection>> collections;
  // Told of each object that a rule of any kind would own under the followed hub.
  std::function<void(const rules::Desired&)> needs_target;

  kube::Client& client(Side side, std::size_t hub) { return side == Side::hub ? *hubs[hub].client : worker; }
  void watch(const rules::WatchSpec& source, std::size_t hub, kube::WatchHandler& handler, Scope& owner);
};

// A list that was current and must be repeated is loading; one that could not be made has failed.
Freshness freshness_after(const Error& interruption, const Freshness& before);

class Feed {
 public:
  virtual ~Feed() = default;
  // Renders if anything has changed. Returns when to call again even if nothing does.
  virtual std::optional<MonoTime> refresh(MonoTime /*now*/) { return std::nullopt; }
  virtual bool settled() const = 0;  // its first list has ended, well or badly
};

std::unique_ptr<Feed> per_object_feed(Surroundings& surroundings, FeedId id);
std::unique_ptr<Feed> rendered_feed(Surroundings& surroundings, FeedId id);

}  // namespace hubtether::engine
