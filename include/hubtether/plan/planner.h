// What each hub wants and what is stored go in; writes, prunes and holds come out. Pure: time is an argument.
//
// There is one row per object, with every hub's entry side by side, so a switch is one pass over memory.
#pragma once

#include <array>
#include <map>
#include <set>
#include <tuple>

#include "hubtether/plan/gate.h"
#include "hubtether/plan/ownership.h"
#include "hubtether/plan/pruner.h"

namespace hubtether::plan {

// Kinds that a rule of any kind has written, as (apiVersion, kind). They are stored, because after a restart nothing
// else would say where to look for objects whose source has gone.
using Kinds = std::set<std::pair<std::string, std::string>>;

// One rule's output for one hub.
struct FeedId {
  std::size_t hub = 0, rule = 0;
};

// How far a list can be trusted. Nothing is written or pruned on the strength of one that is not current.
struct Freshness {
  enum class State { loading, current, failed };
  State state = State::loading;
  std::string error;
  bool not_served = false;  // it failed because the server does not know the kind

  bool current() const { return state == State::current; }
  bool loading() const { return state == State::loading; }
  bool operator==(const Freshness&) const = default;
};

// What a current feed could not render, and what that means for pruning.
struct Setbacks {
  std::map<std::string, std::string> failures;  // by source
  std::set<Key> spared;                         // named by a source that failed
  bool incomplete = false;                      // an object that is merely missing may be a failed source's
  bool blind = false;                           // a whole collection is unknown, so any object may have moved there
  bool operator==(const Setbacks&) const = default;
};

// How an entry left its feed.
enum class Departure {
  missing,   // it is not in a new list
  deleted,   // a watch showed it go
  released,  // the same, but its object is to stay
};

enum class Action { write, remark, prune, release };

// Jobs wait in separate lines, so that a hub that hangs, or objects that keep failing, cannot hold up the rest.
struct Lane {
  Side side = Side::worker;
  bool retry = false;
  auto operator<=>(const Lane&) const = default;
};

struct Job {
  Key key;
  Action action = Action::write;
  FenceToken ticket;
  std::uint64_t tenure = 0;
  std::size_t rule = 0;
  std::string api_version;
  DesiredPtr wanted;              // write, remark
  std::optional<LiveObject> actual;  // as last seen
  int failures = 0;              // in a row, before this attempt
  bool look_first = false;       // `actual` is not enough to go by
  bool repairs = false;          // the object once had this very content
  Digest settled;                // patch: the object's content after it was last patched
};

struct JobResult {
  Result<> outcome;
  Json object;  // as last seen, if it was; the wanted state, when `outcome` is good
  bool wrote = false;
  bool absent = false;
};

inline constexpr std::string_view not_ours = "it exists and is not the agent's; remove it, or set adopt: true";

enum class State { synced, pending, failed, held };
inline constexpr std::array all_states{State::synced, State::pending, State::failed, State::held};
std::string_view to_string(State state);

struct Problem {
  std::string object;
  State state;
  std::string message;
};

struct RuleReport {
  static constexpr std::size_t max_problems = 20;
  std::array<std::size_t, 4> counts{};  // by State
  std::size_t fights = 0;
  std::string error;
  std::vector<Problem> problems;
  bool current = false;

  std::size_t count(State state) const { return counts.at(static_cast<std::size_t>(state)); }
};

class Planner {
 public:
  // `rules` and `gate` must outlive it.
  Planner(const std::vector<rules::Rule>& rules, std::size_t hubs, Pruner pruner, std::string agent, Gate& gate);
  ~Planner();

  // What the hubs want.
  void offer(FeedId feed, rules::Desired desired, MonoTime now);
  void withdraw(FeedId feed, const Key& key, const std::string& source, Departure how, MonoTime now);
  // Withdraws whatever the feed has not offered since `since`, but for entries of which `how` says nothing.
  void withdraw_stale(FeedId feed, Sequence since, const std::function<std::optional<Departure>(const DesiredObject&)>& how,
                      MonoTime now);
  void set_feed(FeedId feed, Freshness freshness, Setbacks setbacks, MonoTime now);

  // What is stored. A target is a watched collection; one that is not `exhaustive` shows only objects with our label.
  void set_target(const rules::WatchSpec& target, bool exhaustive, Freshness freshness, MonoTime now);
  void drop_target(const rules::WatchSpec& target);
  void observe(Side side, const Json& object, MonoTime now);
  void observe_deletion(Side side, const Json& object, MonoTime now);
  // A list of `target` is beginning, and has ended: what it did not show is gone.
  Sequence begin_list(const rules::WatchSpec& target);
  void end_list(const rules::WatchSpec& target, Sequence began, MonoTime now);

  // Whom to serve. The hub stays the same through a freeze or an outage.
  void follow(std::size_t hub, const std::string& hub_name, const std::string& record_name, MonoTime now);
  // False forgets the deletions seen so far and disregards new ones: the hub does not speak for this worker.
  void believe_deletions(bool believe, MonoTime now);
  void forget_deletions(MonoTime now);
  void run_timers(bool running, MonoTime now);
  std::size_t approve_prunes(MonoTime now);

  // Runs what is due. Returns when to call it next.
  std::optional<MonoTime> advance(MonoTime now);
  std::optional<Job> next_job(const std::function<bool(Lane)>& has_room = [](Lane) { return true; });
  bool still_wanted(const Job& job) const;
  void finish(const Job& job, const JobResult& result, MonoTime now);

  bool idle() const { return queue_.empty() && running_.empty(); }
  enum class Lists { current, current_or_not_served, current_or_failed };
  bool loaded(Lists lists) const;  // of every list that the followed hub needs
  bool uses(const rules::WatchSpec& target) const;
  std::vector<RuleReport> report(MonoTime now) const;
  rules::Outcome outcome(const DesiredObject& entry) const;
  // What following `hub` would do on the worker, prunes whether held or not. No count while that is not known.
  std::vector<Job> changes_under(std::size_t hub) const;
  std::optional<std::size_t> count_changes_under(std::size_t hub) const;

  std::uint64_t revision() const { return revision_; }  // moves whenever a report might
  Pruner::Changes take_hold_changes() { return pruner_.take_changes(); }
  const Pruner& pruner() const { return pruner_; }
  const Owner& owner() const { return owner_; }
  std::optional<std::size_t> followed() const { return followed_; }

 private:
  struct Row;
  struct Plan;
  struct Offer;
  struct History;
  using Rows = std::map<Key, std::unique_ptr<Row>>;
  using Entry = Rows::value_type;
  using Place = std::tuple<Lane, int, Sequence>;  // in the queue: by wave, then by arrival
  struct Feed {
    Freshness freshness;
    Setbacks setbacks;
  };
  struct Target {
    bool exhaustive = false;
    Freshness freshness;
  };

  // planner.cpp: what goes in.
  Entry& row_for(const Key& key);
  void depart(Entry& entry, FeedId feed, const DesiredObject& last, Departure how, MonoTime now);
  void record(Entry& entry, const Json& object, const DesiredObject* settled);
  void forget_object(Row& row);

  // plan.cpp: what one row needs.
  const Feed& feed(std::size_t rule) const { return feeds_[*followed_][rule]; }
  const std::pair<const rules::WatchSpec, Target>* target_of(const Key& key) const;
  std::optional<std::size_t> rule_of(const Entry& entry) const;
  Plan plan(const Entry& entry) const;
  Plan plan_owned(const Entry& entry, const DesiredObject& wanted) const;
  Plan plan_orphan(const Entry& entry) const;
  bool may_write(const Entry& entry, const DesiredObject& wanted) const;
  std::optional<std::string> prune_obstacle(const Entry& entry, std::size_t rule) const;
  Job job_for(const Entry& entry, Action action, std::size_t rule, std::size_t hub) const;
  std::optional<Action> change_under(const Entry& entry, std::size_t hub) const;

  // schedule.cpp: when.
  void touch(Entry& entry, MonoTime now);
  void touch_all(MonoTime now);
  void review_by(MonoTime when) { review_at_ = std::min(review_at_.value_or(when), when); }
  void review(MonoTime now);
  std::optional<Job> next_job_in(Lane lane);
  void note_success(Entry& entry, const Job& job, const JobResult& result, MonoTime now);

  const std::vector<rules::Rule>& rules_;
  Gate& gate_;
  Pruner pruner_;
  Owner owner_;
  Rows rows_;
  std::vector<std::vector<Feed>> feeds_;  // by hub, then rule
  std::map<rules::WatchSpec, Target> targets_;

  std::optional<std::size_t> followed_;
  std::uint64_t tenure_ = 0, revision_ = 1;
  bool believes_deletions_ = true;
  bool timers_run_ = false;

  std::map<Place, Entry*> queue_;
  std::map<const Entry*, DesiredPtr> running_;
  std::set<std::pair<MonoTime, Key>> alarms_;
  std::optional<MonoTime> review_at_;
  MonoTime reviewed_at_;
};

}  // namespace hubtether::plan
