// The objects of one watch, by name, together with the answers to the agent's own requests about them. A caller reads
// its own writes at once, and never sees an object go back to an older version: see LatestVersion.
#pragma once

#include <map>
#include <set>

#include "hubtether/core/latest_version.h"
#include "hubtether/kube/watcher.h"

namespace hubtether::kube {

// Keeps a `T` of each object. Derive from it, and pass it to watch().
template <typename T>
class Cache : public WatchHandler {
 public:
  const std::map<std::string, T>& objects() const { return objects_; }
  const T* find(const std::string& name) const { return objects_.contains(name) ? &objects_.at(name) : nullptr; }

  // Call before sending a request, and pass the result to answered(). `object` is null if there is none.
  Sequence asking() { return ++now_; }
  void answered(Sequence asked, const std::string& name, const Json& object) {
    offer(name, {version_of(object), object.is_null(), asked}, object);
  }

  void list_started(const Resource& /*resource*/) override {
    list_asked_ = asking();
    listed_.clear();
  }

  void listed(Json object) final {
    listed_.insert(name_of(object));
    answered(list_asked_, name_of(object), object);
  }

  void list_finished(const std::string& version) final {
    const LatestVersion::News absent{version, true, list_asked_};
    absent_.accept(absent, ++now_);
    for (const auto& [name, latest] : Versions(versions_)) {
      if (!listed_.contains(name)) offer(name, absent, {});
    }
    std::erase_if(versions_, [&](const auto& each) { return !objects_.contains(each.first); });
    synced();
  }

  void changed(Json object, bool deleted) final {
    const std::string& name = name_of(object);
    const LatestVersion::News event{version_of(object), deleted};
    offer(name, event, object);
    if (deleted && absent_.accept(event, ++now_) && !objects_.contains(name)) versions_.erase(name);
  }

 private:
  using Versions = std::map<std::string, LatestVersion>;

  virtual T convert(const Json& object) = 0;
  virtual void updated() {}  // an object came, changed or went
  virtual void synced() {}   // a list has ended

  void offer(const std::string& name, const LatestVersion::News& news, const Json& object) {
    if (!versions_.try_emplace(name, absent_).first->second.accept(news, ++now_)) return;
    if (news.gone) {
      objects_.erase(name);
    } else {
      objects_.insert_or_assign(name, convert(object));
    }
    updated();
  }

  std::map<std::string, T> objects_;
  Versions versions_;
  LatestVersion absent_;  // one tombstone for every other name: the watch's latest list or deletion
  std::set<std::string> listed_;
  Sequence now_ = 0, list_asked_ = 0;
};

}  // namespace hubtether::kube
