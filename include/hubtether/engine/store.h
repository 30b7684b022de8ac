// A copy of one collection, kept as text, for the rules that render from whole collections.
#pragma once

#include <set>

#include "hubtether/engine/informers.h"

namespace hubtether::engine {

class Store final : kube::Informer::Subscriber {
 public:
  // Notifies `changed` of anything new.
  Store(rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer, Signal& changed);

  rules::Collection snapshot() const;
  std::uint64_t revision() const { return revision_; }  // moves whenever a snapshot might
  std::uint64_t lists() const { return lists_; }        // changes may have gone unseen before each
  const kube::Subscription& informer() const { return informer_; }

  // An object that was deleted on a hub stays in the snapshots until this is called, so that its last state is
  // rendered. False if there was none.
  bool drop_tombstones();

 private:
  using Name = std::pair<std::string, std::string>;

  std::string kept_of(Json object) const;

  void list_started(const kube::Resource& resource) override;
  void listed(Json object) override;
  void list_finished() override;
  void changed(Json object, bool deleted) override;
  void state_changed() override;

  const rules::WatchSpec spec_;
  Signal& changed_;
  std::map<Name, std::string> objects_;
  std::set<Name> tombstones_;
  CacheState last_state_;
  std::uint64_t revision_ = 0, lists_ = 0;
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
