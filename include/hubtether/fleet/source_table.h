// Every hub's copy of every source, side by side, and how far each can be trusted. It notes what has changed. Pure.
#pragma once

#include "hubtether/core/cache_state.h"
#include "hubtether/fleet/copies.h"
#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

class SourceTable {
 public:
  struct Row {
    std::vector<Slot> hubs;
    std::unique_ptr<SourceRef> was_mapped_by;  // of a Secret: the last set that did
    Digest agreed;             // the last content on which the hubs were seen to agree, with no gap in a watch since
    bool is_in_doubt = false;  // a hub was restored from a backup since then, so no mark counts
  };
  struct Hub {
    std::string identity;  // empty while it does not answer
    std::string error;
    std::vector<CacheState> states;     // by collection; the reports' is last
    std::vector<std::string> versions;  // the latest that each has shown
    std::vector<Sequence> list_began;
  };

  // It keeps the records and reports in `roster`. Both must outlive it.
  SourceTable(const FleetFile& file, Roster& roster);

  const std::vector<kube::Query>& collections() const { return collections_; }
  std::size_t reports() const { return collections_.size(); }  // stands for their collection

  void set_hub(std::size_t hub, const Result<std::string>& identity);
  void set_state(std::size_t hub, std::size_t collection, const CacheState& state, const std::string& version);
  void note_restore();  // of any hub
  void begin_list(std::size_t hub, std::size_t collection);
  void end_list(std::size_t hub, std::size_t collection);
  // A version that is no later than the one it has is passed over, unless it is from a list.
  enum class News { listed, replayed, watched };
  void set(std::size_t hub, Json object, News news);
  void remove(std::size_t hub, const SourceRef& source, const std::string& version, News news);
  void take_report(const Json& lease, WallTime now);
  void age_reports(WallTime now);

  Sequence next_sequence() { return ++sequence_; }
  std::map<SourceRef, Row>& rows() { return rows_; }
  const std::map<SourceRef, Row>& rows() const { return rows_; }
  const Hub& hub(std::size_t index) const { return hubs_[index]; }
  std::size_t collection_of(const SourceRef& source) const;
  std::string why_unsure(std::size_t hub, std::size_t collection) const;  // empty if what it has is current
  bool is_record(const SourceRef& source) const;
  std::string record_uid(std::size_t hub, const std::string& worker) const;  // the last that was seen
  const std::set<SourceRef>& sets_mapping(const SourceRef& secret) const;

  struct Changes {
    std::set<SourceRef> sources;
    std::set<std::string> workers;
    bool everything = false;
  };
  Changes take_changes() { return std::exchange(changes_, {}); }

 private:
  bool has_type_of_record(const SourceRef& source) const;
  void note_record(std::size_t hub, const Json& record);
  void change(std::size_t hub, const SourceRef& source, std::unique_ptr<const Copy> copy, News news);

  const FleetFile& file_;
  Roster& roster_;
  const std::vector<kube::Query> collections_;
  std::vector<Hub> hubs_;
  std::map<SourceRef, Row> rows_;
  std::map<SourceRef, std::set<SourceRef>> sets_mapping_;                   // by Secret
  std::map<std::pair<std::size_t, std::string>, std::string> record_uids_;  // by hub and worker
  Sequence sequence_ = 0;
  Changes changes_;
};

}  // namespace hubtether::fleet
