// The requests in a worker's inbox on a hub, and the parts in which it hands sources in. agent/state/README.md has the
// formats. Pure.
#pragma once

#include "hubtether/core/json.h"
#include "hubtether/core/time.h"

namespace hubtether::hub {

// It is known by its id and not by its object, so a copy on another hub, or one from a backup, is the same request.
struct Request {
  std::string id, type;
  WallTime created, expires;      // by the hub's clock
  std::string hub;                // the only one on which it counts; empty for any
  std::optional<WallTime> claim;  // and only while the claim there has this date
  std::string duration, holds;    // as in a request on the worker
  std::string target;             // of a rescue: the hub that has missed something
  std::size_t part = 0;           // of a rescue: the one that is wanted now

  // A later pause or resume takes the place of an earlier one, and so does a rescue.
  std::string key() const;
  bool is_rescue() const { return type == "rescue"; }
  bool operator==(const Request&) const = default;
};

std::string encode(const Request& request);
std::vector<Request> requests_in(const Json& inbox);  // oldest first. It passes over what is no request

struct HandInPart {
  static constexpr std::size_t size = 768U << 10U;
  static constexpr std::size_t max_total = 16U << 20U;  // of all parts together, unpacked

  std::string request;
  std::size_t index = 0, count = 0;
  std::string bytes;  // the parts together are gzipped lines of JSON

  Json data() const;  // of the Secret
  static HandInPart in(const Json& secret);
};

}  // namespace hubtether::hub
