// List, then watch; resume when the watch ends; list again when that is not enough.
#pragma once

#include "hubtether/kube/client.h"
#include "hubtether/kube/framing.h"

namespace hubtether::kube {

struct Query {
  std::string api_version, kind, ns, label_selector;
  std::string name;  // empty for all
};

// Every page, one object at a time, each with its apiVersion and kind. Returns the list's resourceVersion.
Task<Result<std::string>> list(Client& client, Resource resource, Query query, ObjectSink sink, Stop stop,
                               Duration page_timeout = 60s, bool urgent = false);

// Between list_finished and the next interrupted, the handler has been told everything that the server has sent.
class WatchHandler {
 public:
  virtual ~WatchHandler() = default;
  virtual void list_started(const Resource& /*resource*/) {}
  virtual void listed(Json object) = 0;
  virtual void list_finished() {}
  virtual void changed(Json object, bool deleted) = 0;
  virtual void interrupted(const Error& /*why*/) {}
};

// Runs until stopped, and does not touch `handler` after that. `first_retry` spreads a fleet's lists over time.
Task<> watch(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop);

// Whether an interruption only means "list again", and says nothing against the server.
bool is_routine(const Error& interruption);

inline constexpr Duration local_retry = 50ms;  // toward the worker, which serves no fleet

}  // namespace hubtether::kube
