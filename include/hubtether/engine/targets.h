// Watches the collections that the rules write to, and shows the planner what is live there.
#pragma once

#include "hubtether/engine/informers.h"
#include "hubtether/plan/planner.h"

namespace hubtether::engine {

class Targets {
 public:
  // Notifies `changed` of anything new. All that it is given must outlive it.
  Targets(Informers& informers, plan::Planner& planner, table::Kinds kinds, Signal& changed);
  ~Targets();

  // The kinds that a rule of any kind owns under the followed hub.
  void set_desired_kinds(std::size_t rule, table::Kinds kinds) { desired_kinds_[rule] = std::move(kinds); }
  // Opens the watches that are needed now, and closes those that are not. The planner must follow a hub.
  void update(MonoTime now);
  void leave_hub();

  const table::Kinds& kinds() const { return kinds_; }
  // Whether a kind is namespaced on the worker; unknown until it is watched.
  std::optional<bool> namespaced(const std::string& group, const std::string& kind) const;
  std::uint64_t lists() const { return lists_; }  // that have finished, or shown a new kind's scope

 private:
  class Watch;
  using Kind = table::Kinds::value_type;

  void open(const rules::WatchSpec& spec);
  std::vector<rules::WatchSpec> specs_of(const Kind& kind) const;
  void open_kinds();
  CacheState state_of(const Kind& kind) const;
  void drop(const Kind& kind);
  void drop_unused_kinds(MonoTime now);

  Informers& informers_;
  plan::Planner& planner_;
  Signal& changed_;
  std::map<rules::WatchSpec, std::unique_ptr<Watch>> watches_;
  std::uint64_t lists_ = 0;
  std::map<std::pair<std::string, std::string>, bool> namespaced_;  // by group and kind

  std::set<std::string> places_;  // the namespaces in which rules of any kind may write; just "" for all
  table::Kinds kinds_;
  std::map<std::size_t, table::Kinds> desired_kinds_;  // by rule
  MonoTime kinds_checked_at_ = runtime::now();
};

}  // namespace hubtether::engine
