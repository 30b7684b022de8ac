// What the other objects of its source mean for an orphan. It holds for one review. Pure.
//
// - Objects go in an order in which each can still be finalized: custom resources, CRDs, webhooks and APIServices,
//   workloads, aggregated roles, all others, and last Namespaces and volumes.
// - Nothing leaves a bundle until all of its manifests have arrived: a live workload may still name what has left.
// - While a bundle's Namespace, CRD or volume waits for approval, so does whatever else leaves the bundle.
//
// An orphan that the agent did not see leave has only its mark to name its bundle, and a move leaves the mark as it
// was. So those whose mark names no bundle that the hub has are taken for one bundle, which waits for all others of its
// rule.
#pragma once

#include "hubtether/holds/rollback_guard.h"

namespace hubtether::holds {

bool takes_claims_along(const Entry& entry);  // the garbage collector would delete volume claims with it
// Deleting it takes data along that no source can bring back.
bool takes_data_along(const Entry& entry);

class Siblings {
 public:
  using FamilyId = std::pair<std::size_t, apply::SourceId>;  // with the rule

  // Passes over all objects. All that it is given must outlive it.
  Siblings(const table::View& view, const RollbackGuard& guard, const JobRuns& runs, const Holds& holds);

  // Each takes an orphan.
  FamilyId family_of(const Entry& entry) const;
  std::size_t bundle_size(const Entry& entry) const { return bundle_of(entry).size; }  // 0 outside a bundle
  const Entry* undelivered(const Entry& entry) const { return bundle_of(entry).undelivered; }
  const Entry* rolling_out(const Entry& entry) const { return bundle_of(entry).rolling_out; }
  bool is_held_together(const Entry& entry) const { return bundle_of(entry).awaits_approval; }
  // What must be gone first, or null. An orphan that is approved waits for one that is held only if that has a
  // finalizer which it may serve.
  const Entry* earlier(const Entry& entry, bool is_approved) const;

 private:
  enum Rank { custom_resource, definition, extension, workload, aggregated_role, other, storage, ranks };
  struct Family {
    std::size_t size = 0;
    const Entry *undelivered = nullptr, *rolling_out = nullptr;
    const Entry* needs_operator = nullptr;  // a custom resource with a finalizer, held or not
    bool awaits_approval = false;
    std::array<const Entry*, ranks> going{}, held{};
  };

  static Rank rank_of(const Entry& entry);
  const Family& bundle_of(const Entry& entry) const;
  bool is_undelivered(const Entry& entry) const;
  void add_wanted(const Entry& entry);
  void add_unwanted(const Entry& entry, std::size_t rule);

  const table::View& view_;
  const RollbackGuard& guard_;
  const JobRuns& runs_;
  const Holds& holds_;
  std::map<FamilyId, Family> families_;
  std::set<FamilyId> on_hub_;
};

}  // namespace hubtether::holds
