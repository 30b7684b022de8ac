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

  // Optional: of all that the handler has been told. After an outage it is then sent only the changes that it missed,
  // if they lead to what a list of names and versions shows. They do not where the server was restored from a backup.
  virtual const Fingerprint* fingerprint() const { return nullptr; }
  virtual void caught_up(const Resource& /*resource*/) {}
};

// Runs until stopped, and does not touch `handler` after that. `first_retry` spreads a fleet's lists over time.
Task<> watch(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop);

// Whether an interruption only means "list again", and says nothing against the server.
bool is_routine(const Error& interruption);

inline constexpr Duration local_retry = 50ms;  // toward the worker, which serves no fleet

// A watch that ends sooner than this, with no event, was no use.
inline constexpr Duration shortest_useful_watch = 1s;

}  // namespace hubtether::kube
