// Which part of a rule has read what. It watches the collections that are read, and says which parts have gone stale.
#pragma once

#include "hubtether/engine/source_cache.h"

namespace hubtether::engine {

class Readers;

// One unit of rendering: a rule itself, one of its sources, or its report.
struct Part {
  table::SourceTracker::PartId id = 0;
  bool is_stale = false;
  std::size_t rendered_from = 0;  // a hash of its chosen sources, for as long as nothing else that it read has changed
  std::vector<std::pair<Readers*, Topic>> reads;

  void forget_reads();
};

// The parts that have read one thing, by the topic that each asked for.
class Readers {
 public:
  using Visit = std::function<void(Part&)>;

  void add(Part& part, Topic topic);
  void remove(Part& part, Topic topic) { readers_.erase({topic, &part}); }
  bool empty() const { return readers_.empty(); }
  bool has(Topic topic) const { return first_of(topic) != readers_.end() && first_of(topic)->topic == topic; }
  void visit(Topic topic, const Visit& each) const;
  void visit_all(const Visit& each) const {
    for (const Reader& reader : readers_) each(*reader.part);
  }

 private:
  struct Reader {
    Topic topic;
    Part* part;

    // Not by address, so that a simulation can be replayed.
    bool operator<(const Reader& other) const {
      return topic != other.topic ? topic < other.topic : part->id < other.part->id;
    }
  };

  std::set<Reader>::const_iterator first_of(Topic topic) const;

  std::set<Reader> readers_;
};

class Dependencies {
 public:
  struct Callbacks {
    std::function<void(Part&)> stale;
    std::function<void(const rules::WatchSpec&, const std::string& group)> object_changed;
    // What is rendered so far may not fit together until the stale parts have been rendered too.
    std::function<void()> unsettled;
    std::function<void(rules::Side, Gap)> had_gap;
  };

  // Notifies `changed` of anything new.
  Dependencies(SourceCaches& source_caches, std::size_t hub, Callbacks callbacks, Signal& changed);
  ~Dependencies();

  // The collection, which `part` depends on from now. Null while it cannot be used: the part goes stale once it can.
  // What only the report reads has no say in the rule's state.
  const SourceCache* read(Part& part, const rules::WatchSpec& spec, const rules::Selection& selection, bool for_report);
  const SourceCache* find(const rules::WatchSpec& spec) const;  // as last seen; null unless it is being read
  void close_unread();

  // Of the collections together: `watching` only while each that may hold a source is.
  const CacheState& state();
  bool is_blind() const;  // one that may hold a source cannot be read
  void request_proof(Sequence token);
  Sequence proven() const;

  void start_rendering();
  void pass_milestones();
  bool shows_milestones() const;

 private:
  class Input;

  SourceCaches& source_caches_;
  const std::size_t hub_;
  const Callbacks callbacks_;
  Signal& changed_;
  std::map<rules::WatchSpec, std::unique_ptr<Input>> inputs_;
  std::optional<CacheState> state_;  // until any informer's changes
};

}  // namespace hubtether::engine
