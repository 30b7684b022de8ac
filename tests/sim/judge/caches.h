// What lists and watches have told one agent about the sources and the copies, and which of its watches are open.
#pragma once

#include "judge/history.h"

namespace hubtether::sim {

// How the agent learned that the last source of an object was gone.
struct Departure {
  const Version* change = nullptr;
  Serial heard = 0;
  MonoTime heard_at;
  bool watched = false;   // otherwise a list merely lacked it
  bool disowns = false;   // the source was relocating, or an Upsert set
  bool fleeting = false;  // a set dropped it in the burst that brought it
  bool with_its_bundle = false;
};

struct Offer {
  const Version* source = nullptr;
  Want want;
};

class Caches {
 public:
  Caches(World& world, const History& history) : world_(world), history_(history) {}

  void expect_first_lists();  // the agent has read its state, and starts afresh
  void answered(const Exchange& exchange, const Answer& answer);
  void notified(const Exchange& exchange, const Version& change);
  void ended(const Exchange& exchange);

  bool wants(ServerId server, Key key) const;
  std::vector<Offer> offers(ServerId server, Key key) const;  // the cached sources that want it
  std::vector<const Version*> sources(ServerId server, Topic feed) const;
  // Whether the agent has been told that this source, which wants the object, began to want it.
  bool has_heard_of(ServerId server, const Version& source, Key key) const;
  const Departure* departure(ServerId server, Key key) const;  // null if no source has been seen to go

  // Since when the watch of some rule's sources on this server has not been open; MonoTime::max() if all are.
  MonoTime unwatched_since(ServerId server) const;
  bool watches_sources(ServerId server) const { return unwatched_since(server) == MonoTime::max(); }
  // Whether they are open, and have shown every change so far, to the sources on a hub or the copies on the worker.
  bool is_current(ServerId server) const;
  bool has_listed_sources(HubId hub) const;
  bool watches_copies(ServerId server) const;

 private:
  struct Collection {
    Query query;
    std::map<std::string, const Version*> sources, pages;  // by name; `pages` is the list in progress
    bool listed = false;
    bool just_listed = false;  // the next watch is no resumption
    int open_watches = 0;
    MonoTime unwatched_since;
    Serial heard_until = 0;
  };
  struct Wanted {
    int sources = 0;  // that are cached
    MonoTime since;
  };

  bool is_read(ServerId server, Topic feed) const;
  bool is_current(ServerId server, const Collection& cached) const;
  Collection& collection(const Exchange& exchange);
  void finish_list(const Exchange& exchange);
  void replace(ServerId server, Topic feed, const Version* before, const Version* after, bool watched);
  Collection& collection(ServerId server, Topic topic) { return collections_.at(server).at(static_cast<int>(topic)); }
  const Collection& collection(ServerId server, Topic topic) const {
    return collections_.at(server).at(static_cast<int>(topic));
  }

  World& world_;
  const History& history_;
  std::array<std::array<Collection, all_feeds.size()>, server_count> collections_;
  std::array<std::map<std::string, Collection>, server_count> copies_;  // by namespace and selector
  std::map<std::pair<ServerId, Key>, Wanted> wanted_;
  std::map<std::pair<ServerId, Key>, Departure> departures_;
};

}  // namespace hubtether::sim
