// List, then watch; resume when the watch ends; list again when that is not enough.
#pragma once

#include "hubtether/kube/fingerprint.h"
#include "hubtether/kube/list.h"

namespace hubtether::kube {

class WatchHandler {
 public:
  virtual ~WatchHandler() = default;

  virtual void list_started(const Resource& /*resource*/) {}
  virtual void listed(Json object) = 0;
  virtual void list_finished(const std::string& /*version*/) {}

  virtual void watch_opened() {}
  virtual void changed(Json object, bool deleted) = 0;
  virtual void bookmark(const std::string& /*version*/) {}
  // The watch has ended, or did not open. It will be resumed, and no change is lost.
  virtual void watch_closed(const Result<>& /*how*/) {}

  // Changes may be lost from here until the end of the next list, or until caught_up().
  virtual void interrupted(const Error& /*why*/) {}

  // Optional: the fingerprint of the handler's objects. With it, the handler gets only the missed events after an
  // outage, if they add up to a metadata-only list. If not, as after a restore of etcd, it gets a full list.
  virtual const Fingerprint* fingerprint() const { return nullptr; }
  virtual void caught_up(const Resource& /*resource*/) {}
};

// Runs until stopped, and does not touch `handler` after that. `first_retry` spreads a fleet's lists over time.
Task<> watch(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop);

// Whether an interruption only means "list again", and is not a failure of the server.
bool is_routine(const Error& interruption);

inline constexpr Duration local_retry = 50ms;  // for the worker's API server, which has only this agent to serve

// A watch that ends sooner than this, with no event, counts as failed.
inline constexpr Duration shortest_useful_watch = 1s;

}  // namespace hubtether::kube
