// A copy of one collection, kept as text, for the rules that read more than one object at a time.
#pragma once

#include <deque>

#include "hubtether/engine/informers.h"
#include "hubtether/engine/packed_object.h"
#include "hubtether/table/source_tracker.h"

namespace hubtether::engine {

using Gap = table::SourceTracker::Gap;

// A hash that stands for a selection. Two that collide only cause a needless rendering.
using Topic = std::uint64_t;
Topic topic_of(rules::Selection::By by, const std::string& value = "");

// It may skip versions of a hub's object, but not its last before a deletion, nor one that sets or changes one of the
// spec's milestones or has the annotation keep: these can say that objects are to be kept, or that content is older.
// Such a version is shown until it has been rendered, and the later ones wait.
class SourceCache final : kube::Informer::Subscriber {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // Once for each group that it has left or is in.
    virtual void object_changed(const std::string& group, const std::vector<Topic>& topics) = 0;
    virtual void had_gap(Gap gap) = 0;  // a first list is none
    virtual void state_changed() = 0;   // that of the informer may have
  };

  SourceCache(rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer);

  void add_listener(Listener& listener) { listeners_.push_back(&listener); }
  void remove_listener(Listener& listener) { std::erase(listeners_, &listener); }

  const rules::WatchSpec& spec() const { return spec_; }
  const kube::Subscription& informer() const { return informer_; }
  // A group is known by a cache_key() too. Without the spec's `grouped_by`, each object is one.
  std::set<std::string> groups() const;
  std::vector<rules::Summary> members_of(const std::string& group) const;  // by name
  std::size_t copy_hash_of(const std::string& group) const;  // of its members, and of any object of its name
  const PackedObject& packed(const std::string& key) const { return shown_.at(key).object; }
  bool has(const std::string& key) const { return shown_.contains(key); }
  // An index does not find the object with the key `except`.
  rules::Collection select(const rules::Selection& selection, std::string_view except = "") const;

  bool shows_milestones() const { return !waiting_.empty(); }
  void start_rendering();  // of all that is shown now
  void pass_milestones();  // those that were shown at start_rendering()

 private:
  struct Version {
    PackedObject object;
    std::size_t milestone_fields;  // a hash
    std::vector<Topic> indexed;
  };
  struct Step {
    std::optional<Version> version;  // nothing once it is deleted
    bool is_milestone = false;
  };
  struct Backlog {
    std::deque<Step> steps;  // oldest first
    bool is_being_rendered = false;
  };
  using Shown = std::map<std::string, Version>;  // by cache_key()

  Step step_to(const std::string& key, Json object) const;
  std::string group_of(const Shown::value_type& shown) const;
  const Version* latest(const std::string& key) const;
  void take(const std::string& key, Step step);
  void show(const std::string& key, std::optional<Version> version);
  void tell_gap(Gap gap);

  void list_started(const kube::Resource& resource) override;
  void listed(Json object) override;
  void list_finished() override;
  void changed(Json object, bool deleted) override;
  void state_changed() override;

  const rules::WatchSpec spec_;
  std::vector<Listener*> listeners_;
  Shown shown_;
  std::set<std::pair<Topic, const Shown::value_type*>> index_;
  std::set<std::pair<std::string, std::string>> joined_;  // group and key, of those in a group of another name
  std::map<std::string, Backlog> waiting_;                // for each object that is shown at a milestone
  std::set<std::string> unlisted_;                        // during a list
  bool has_listed_ = false;
  kube::Subscription informer_;
};

// A rule's runners share their copies of the worker's objects. Each has its own of its hub's, and passes their
// milestones by itself.
class SourceCaches {
 public:
  explicit SourceCaches(Informers& informers) : informers_(informers) {}

  std::shared_ptr<SourceCache> get(const rules::WatchSpec& spec, std::size_t hub);

 private:
  Informers& informers_;
  std::map<rules::WatchSpec, std::weak_ptr<SourceCache>> of_worker_;
};

}  // namespace hubtether::engine
