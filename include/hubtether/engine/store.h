// A copy of one collection, kept as text, for the rules that render from whole collections.
#pragma once

#include <deque>

#include "hubtether/engine/informers.h"

namespace hubtether::engine {

class Store final : kube::Informer::Subscriber {
 public:
  // Notifies `changed` of anything new.
  Store(rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer, Signal& changed);

  rules::Collection snapshot() const;
  std::uint64_t revision() const { return revision_; }  // moves whenever a snapshot might
  std::uint64_t gaps() const { return gaps_; }          // how often changes may have gone unseen, as before a list
  const kube::Subscription& informer() const { return informer_; }

  // Snapshots may skip versions of a hub's object, but not its last before a deletion, nor one that changes one of the
  // spec's milestones or has the annotation keep: these can say that objects are to be kept. Each stands in for the
  // object until this is called. False if there was none.
  bool pass_milestones();

 private:
  using Name = std::pair<std::string, std::string>;

  struct Version {
    std::string text;
    LastEdit edit;  // of the write that last changed `text`
  };

  Version version_kept(Json object) const;
  std::string kept_of(Json object) const;
  bool changes_milestone(const std::string& before, const std::string& after) const;
  void add_milestone(const Name& name, const Version& version);

  void list_started(const kube::Resource& resource) override;
  void listed(Json object) override;
  void list_finished() override;
  void changed(Json object, bool deleted) override;
  void state_changed() override;

  const rules::WatchSpec spec_;
  Signal& changed_;
  std::map<Name, Version> objects_;
  std::map<Name, std::deque<Version>> milestones_;  // oldest first
  CacheState last_state_;
  std::uint64_t revision_ = 0, gaps_ = 0;
  kube::Subscription informer_;
};

// One store for each cluster and spec. So the hubs' runners of a rule share its copies of the worker's objects.
class Stores {
 public:
  Stores(Informers& informers, Signal& changed) : informers_(informers), changed_(changed) {}

  std::shared_ptr<Store> get(const rules::WatchSpec& spec, std::size_t hub);

 private:
  Informers& informers_;
  Signal& changed_;
  std::map<std::pair<const kube::Client*, rules::WatchSpec>, std::weak_ptr<Store>> stores_;
};

}  // namespace hubtether::engine
