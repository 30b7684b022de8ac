// The planner on a virtual clock, against a worker that stores whatever it is sent.
#pragma once

#include <gmock/gmock.h>

#include "hubtether/plan/planner.h"
#include "hubtether/report/forecast.h"
#include "hubtether/report/hold_list.h"
#include "hubtether/report/report.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/objects.h"
#include "hubtether/table/source_tracker.h"

namespace hubtether::plan {

using namespace apply;
using namespace holds;
using report::Difference, report::differences_under, report::forecast, report::RuleReport;
using table::Caches, table::Origin, table::SourceFailures, table::SourceTracker, table::Lists, table::ObjectTable;
using testing::ElementsAre;
using testing::IsEmpty;

using Cause = Orphan::Cause;

inline constexpr Origin on_a{0, 0}, on_b{1, 0}, second_rule_on_a{0, 1};
inline const CacheState watching{CacheState::Phase::watching}, watch_closed{CacheState::Phase::listed};

inline Json fields_of(const Json& value) {
  Json fields = Json::object();
  for (const auto& [key, inner] : members(value)) fields["f:" + key] = fields_of(inner);
  return fields;
}

class Planning : public testing::Test {
 protected:
  // The state of an agent whose hub has caught up on everything.
  static Planner::Memory caught_up(Ledger ledger = {}) {
    return {.ledger = std::move(ledger), .guard = {std::set<ObjectId>()}};
  }

  void start(const std::string& kind = "ConfigMap", const Planner::Settings& settings = {}, Planner::Memory memory = {},
             std::size_t hub = 0) {
    kind_ = kind;
    start_rules({rules::mirror("first", {"v1", kind, "", "hub", "apps"}),
                 rules::mirror("second", {"v1", kind, "", "hub", "apps"})},
                settings, std::move(memory), hub);
    set_worker(watching);
  }

  void start_rules(std::vector<rules::Rule> two_rules, const Planner::Settings& settings, Planner::Memory memory,
                   std::size_t hub = 0) {
    rules_ = std::move(two_rules);
    planner.emplace(rules_, 2, owner, settings, std::move(memory), gate);
    planner->follow(hub, hub == 0 ? "a" : "b", "w", now);
    planner->set_activity(Activity::following, now);
    for (const Origin origin : {on_a, on_b, second_rule_on_a, Origin{1, 1}})
      planner->caches().set_state(origin, watching);
    for (const auto& [name, object] : stored) planner->objects().set_live(Side::worker, object);
  }

  void set_worker(const CacheState& state) { planner->caches().set_target(rules_[0].targets[0], {state, true}); }

  rules::Desired entry(const std::string& name, const std::string& value = "1") const {
    return rules::own(Side::worker,
                      {{"apiVersion", "v1"},
                       {"kind", kind_},
                       {"metadata", {{"name", name}, {"namespace", "apps"}}},
                       {"data", {{"k", value}}}},
                      "");
  }

  void put(Origin origin, rules::Desired desired, bool watched = false) {
    planner->objects().set_desired(origin.hub, {std::move(desired), origin.rule, rules_[origin.rule], owner}, 0,
                                   watched);
  }
  void put(Origin origin, const std::string& name, const std::string& value = "1") { put(origin, entry(name, value)); }
  void remove(const std::string& name, Cause cause = Cause::deleted) {
    planner->objects().remove_desired(on_a, entry(name).key, "", cause);
  }

  void fill(int count) {
    for (int i = 0; i < count; ++i) put(on_a, std::to_string(i));
    ASSERT_EQ(run().size(), count);
  }

  void store(const std::string& name, Json object) {
    object["metadata"]["resourceVersion"] = std::to_string(++version_);
    stored[name] = std::move(object);
  }

  void prove(std::size_t rule) {
    planner->caches().set_proven({*planner->objects().followed(), rule}, planner->proof_wanted(rule));
    planner->advance(now);
  }

  // Lets time pass, and returns what was done.
  std::vector<std::string> run(Duration time = 0s) {
    std::vector<std::string> done;
    for (const MonoTime end = now + time; now <= end; now += 100ms) {
      planner->advance(now);
      for (const std::size_t rule : proving_rules) prove(rule);
      while (const auto job = planner->next_job()) done.push_back(carry_out(*job));
    }
    return done;
  }

  // Lets time pass until there is a job, and leaves it unfinished.
  Job start_job() {
    for (const MonoTime end = now + 3s; now < end; now += 100ms) {
      planner->advance(now);
      for (const std::size_t rule : proving_rules) prove(rule);
      if (auto job = planner->next_job()) return *job;
    }
    throw std::logic_error("no job fell due");
  }

  // Returns how many objects that was.
  std::size_t approve_all() {
    std::set<ObjectId> ids;
    for (const auto& [terms, objects] : report::list_holds(*planner, now)) {
      for (const auto& object : objects) ids.insert(object.id);
    }
    return planner->approve(ids, now).size();
  }

  std::size_t count(State state, std::size_t rule = 0) const {
    return report::report(planner->view(), now)[rule].count(state);
  }

  std::vector<std::size_t> proving_rules{0, 1};  // whose hub answers a request for proof at once
  Owner owner{"agent"};
  Gate gate{2};
  std::optional<Planner> planner;
  std::map<std::string, Json> stored;
  MonoTime now = MonoTime{} + 1h;

  std::string carry_out(const Job& job) {
    const std::string& name = job.key.name;
    if (job.action == Action::prune) {
      planner->finish(job, {.wrote = true}, now);
      store(name, stored[name]);
      planner->objects().remove_live(Side::worker, stored.extract(name).mapped());
      return "prune " + name;
    }
    Json object = stored[name];
    if (job.action == Action::disown) {
      object.merge_patch(unmarking(Side::worker));
    } else if (job.action == Action::rekey) {
      object.merge_patch(rekeying(*job.live, owner));
    } else {
      object = marked(reparse(job.desired->body), *job.desired, rules_[job.rule].name, planner->objects().owner(),
                      job.replaced);
      object["metadata"]["managedFields"] = {
          {{"manager", "hubtether"}, {"operation", "Apply"}, {"fieldsV1", fields_of(object)}}};
      object["metadata"]["uid"] = name;
    }
    store(name, object);
    planner->finish(job, {.object = stored[name], .wrote = true}, now);
    return (job.action == Action::disown ? "disown " : job.action == Action::rekey ? "rekey " : "write ") + name;
  }

 private:
  std::string kind_;
  std::vector<rules::Rule> rules_;
  int version_ = 1;
};

}  // namespace hubtether::plan
