#pragma once

#include <string>

namespace hubtether {

// How far the agent's copy of a collection can be trusted.
struct CacheState {
  enum class Phase {
    loading,     // a list is under way
    listed,      // the copy is whole, but no watch is open, so it may be out of date
    watching,    // the copy is whole, and its watch is open
    not_served,  // the server does not know the kind
    forbidden,
    failed,  // for any other reason
  };
  Phase phase = Phase::loading;
  std::string error;  // also set in the first three phases, once a watch has been missing for too long

  bool loading() const { return phase == Phase::loading; }
  bool whole() const { return phase == Phase::listed || phase == Phase::watching; }
  bool watching() const { return phase == Phase::watching; }
  bool not_served() const { return phase == Phase::not_served; }
  bool failing() const { return !loading() && !whole(); }
  bool operator==(const CacheState&) const = default;
};

}  // namespace hubtether
