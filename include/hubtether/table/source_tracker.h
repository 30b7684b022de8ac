// Keeps the object table in step with one rule's results on one hub, part by part. By comparing each source with its
// last result, it tells an object that was deleted from one that is merely missing. Pure.
#pragma once

#include "hubtether/rules/inputs.h"
#include "hubtether/table/view.h"

namespace hubtether::table {

// Results whose entries have moved into `objects`, by source, and have their digests.
struct HashedSources {
  rules::SourceResults sources;
  std::map<std::string, std::vector<DesiredObject>> objects;
};

// The costly half of an update. It touches no table, so any thread may do it.
struct Hasher {
  HashedSources hash(rules::SourceResults sources) const;

  std::size_t rule_index;
  const rules::Rule& rule;
  apply::Owner owner;
};

class SourceTracker {
 public:
  // What has happened to the watches since the last update, by Side.
  enum class Gap { none, replayed, missed };
  using Gaps = std::array<Gap, 2>;
  using PartId = std::uint64_t;
  using OutcomeOf = std::function<rules::Outcome(const Entry&, const DesiredObject&)>;

  // `objects` and `rule` must outlive it.
  SourceTracker(ObjectTable& objects, Origin origin, const rules::Rule& rule)
      : objects_(objects), origin_(origin), rule_(rule) {}

  // `sources` are all that the part has. What they no longer want stays in the table until withdraw().
  void update(PartId part, HashedSources sources, Gaps gaps) { replace(part, std::move(sources), false, gaps); }
  Hasher hasher() const { return {origin_.rule, rule_, objects_.owner()}; }
  // The part's sources are unknown, so what they wanted last stays as it is. `failures` say why, if no other part does.
  void pause(PartId part, rules::SourceResults failures, Gaps gaps) {
    replace(part, {std::move(failures)}, true, gaps);
  }
  // Call after the updates that belong together, so that an object which moves between them is never without a source.
  void withdraw();
  void forget_deletions();  // what waits for withdraw() is merely missing

  // Tells the table again which objects a source waits to see deleted. It forgets that at a switch.
  void confirm_deletions();

  std::size_t size() const { return parts_.size(); }
  std::vector<std::pair<const Entry*, const DesiredObject*>> entries_of(PartId part) const;
  bool is_for_worker(PartId part) const { return parts_.contains(part) || releases_.contains(part); }
  bool has_failed(PartId part) const { return failing_.contains(part) && failing_.at(part).incomplete; }
  bool has_new_failures() const { return !failures_; }  // since failures() was called
  const SourceFailures& failures();
  std::optional<Releases> take_new_releases();  // all of them, if any has changed
  Kinds owned_kinds() const;
  std::vector<rules::SourceStatus> statuses(const OutcomeOf& outcome_of_entry) const;  // by source

 private:
  struct Tracked {
    DesiredPtr object;
    const Entry* entry;
    std::size_t version, uid;  // hashes of its source's, when that last wanted it
  };
  struct Reported {
    std::string source;
    std::int64_t generation;
    std::optional<rules::Outcome> outcome;
    std::vector<DesiredObject> carriers;  // without their bodies
  };
  struct Part {
    std::vector<Tracked> entries;
    std::unique_ptr<Reported> reported;
  };
  struct Withdrawal {
    DesiredPtr object;
    Orphan::Cause cause;
  };

  void replace(PartId id, HashedSources hashed, bool unknown, Gaps gaps);
  DesiredPtr set(DesiredObject desired, std::size_t source_uid, Gaps gaps);
  std::optional<Tracked> let_go(Tracked tracked, const HashedSources& hashed, bool unknown, Gaps gaps);
  std::unique_ptr<Reported> reported_of(const std::string& source, rules::Reported asked) const;
  void count_kinds(const std::vector<Tracked>& entries, int each);
  void note_release(PartId id, const rules::SourceResults& sources);
  void note_troubles(PartId id, const rules::SourceResults& sources);
  rules::Outcome outcome_of_part(const OutcomeOf& outcome_of_entry, const Part& part) const;

  ObjectTable& objects_;
  Origin origin_;
  const rules::Rule& rule_;
  std::map<PartId, Part> parts_;
  std::vector<Withdrawal> withdrawals_;
  std::map<Kinds::value_type, std::int64_t> kinds_;  // how many owned entries each has
  std::map<PartId, std::set<Key>> finalizing_;
  std::vector<PartId> unconfirmed_;
  std::map<PartId, SourceFailures> failing_;
  std::optional<SourceFailures> failures_;  // all of those together, once asked for
  std::map<PartId, AppRelease> releases_;
  bool has_new_releases_ = false;
};

}  // namespace hubtether::table
