// Questions about what truly happened on the servers, whatever any agent has heard of it.
#pragma once

#include <span>
#include <unordered_map>

#include "judge/exchange.h"
#include "world/world.h"

namespace hubtether::sim {

// One version of one source asks for one object.
struct Want {
  Key key = 0;
  Topic feed = Topic::red;
  int content = 0;
  bool frozen = false;  // the source has a relocate annotation
  bool upsert = false;
  int note = 0;

  Content as_content() const { return {content, rule_of(feed), note, upsert}; }
  bool operator==(const Want&) const = default;
};

// All that one server's sources ask for one object, from one change until the next.
struct Period {
  Serial since = 0;
  MonoTime since_time;
  std::vector<Want> wants;

  bool asks_for(const Content& content) const { return std::ranges::count(wants, content, &Want::as_content) > 0; }
};

class History {
 public:
  explicit History(World& world);

  // None for null, for a deletion and for what is no source.
  const std::vector<Want>& wants(const Version* source) const;
  const Want* want(const Version* source, Topic feed, Key key) const;
  // Oldest first, from the one that was in force then. There is at least one.
  std::span<const Period> periods(ServerId server, Key key, Serial from = 0) const;
  const std::vector<Want>& wants_at(ServerId server, Key key, Serial when) const {
    return periods(server, key, when).front().wants;
  }
  const std::vector<Want>& wants_now(ServerId server, Key key) const { return periods(server, key).back().wants; }

  // When a source that was not frozen first asked for this content.
  std::optional<Serial> first_offer(ServerId server, Key key, int content) const;
  bool was_ever_wanted(ServerId server, Key key, Rule rule) const;
  // The version since which this source has asked for the object without a break.
  const Version& first_to_want(const Version& source, Topic feed, Key key) const;
  // A source that has asked for the object through one feed, from `since` until now without a break; or null.
  const Version* steady_source(ServerId server, Key key, MonoTime since) const;
  // The first change after `after` that left a wanted object with no source, unless it was to be kept; or null.
  const Version* first_deletion(ServerId server, Key key, Serial after) const;

  // Since when the hub's record has been gone, frozen or naming another hub, without a break. A pin excuses the last.
  std::optional<Serial> barred_since(HubId hub, bool pinned) const;

 private:
  void note(ServerId server, const Version& version);
  void begin_periods(ServerId server, const Version& change);

  World& world_;
  std::array<std::vector<const Version*>, server_count> sources_;  // every version, oldest first
  std::unordered_map<const Version*, std::vector<Want>> wants_;
  std::array<std::vector<std::vector<Period>>, server_count> periods_;  // by Key
  ByHub<std::vector<std::pair<Serial, std::optional<Record>>>> records_;
};

// Whether this version of a copy is the agent's. On the worker an agent must have put the label there; on a hub the
// label is enough.
bool is_agents(ServerId server, const Version* copy);

}  // namespace hubtether::sim
