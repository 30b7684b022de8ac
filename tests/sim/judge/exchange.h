// One request of an agent and what has become of it, sorted by what it is about.
#pragma once

#include <memory>

#include "api/call.h"
#include "world/objects.h"

namespace hubtether::sim {

// The first six are the feeds: the collections in which the rules find their sources.
enum class Topic { red, blue, sets, selector_sets, bundles, up, copies, record, requests, state, lease, other };
inline constexpr std::array all_feeds{Topic::red,           Topic::blue,    Topic::sets,
                                      Topic::selector_sets, Topic::bundles, Topic::up};
inline bool is_feed(Topic topic) { return topic <= Topic::up; }
inline Rule rule_of(Topic feed) {
  return std::array{Rule::red, Rule::blue, Rule::sets, Rule::sets, Rule::bundle, Rule::up}.at(
      static_cast<std::size_t>(feed));
}

struct Exchange {
  Exchange(ServerId to, std::shared_ptr<const Call> request);

  const ServerId server;
  const std::shared_ptr<const Call> call;
  const Topic topic;
  MonoTime sent_at;
  int status = 0;  // until the answer comes
};

}  // namespace hubtether::sim
