// The revisions of one application as the hubs store them, and whom each of them selects. Pure.
//
// Each revision is a bundle of its own, APP.vN. It is live while it has the bundle label. Once it can apply to nobody
// it is retired: it loses that label, so that no worker downloads it, and stays for a rollback.
#pragma once

#include "hubtether/fleet/bundle_rule.h"
#include "hubtether/fleet/roster.h"
#include "hubtether/rules/bundle.h"

namespace hubtether::fleet {

using rules::Revision;
using Removal = rules::Release::Removal;

inline constexpr std::size_t revisions_kept = 10;

// A worker, as the applications of one rule see it.
struct Recipient {
  std::string name, ns;  // that of its bundles
  const Member* member;
  const StoredRecord* record;  // on the hub that it follows, or else on another

  static Recipient of(const std::string& name, const Roster& roster, const BundleRule& rule,
                      const election::Settings& settings);
  bool is_selected_by(const Selector& selector) const { return record->profile(name).is_selected_by(selector); }
};
using Recipients = std::vector<const Recipient*>;  // by name

std::vector<std::string> names_of(const Recipients& workers);
std::string selector_naming(const std::vector<std::string>& workers);

// The metadata of one bundle on one hub, whoever wrote it.
struct StoredBundle {
  std::size_t hub = 0;
  std::string ns, name, version, app;
  Revision revision = 0;
  Removal removal = Removal::none;
  std::string workers;
  Selector selector;  // the same
  bool is_live = false;
  Labels settings;  // the annotations keep, ignore and recreate, which the next revision takes over
  std::optional<WallTime> created;

  // Only `fleet apply` writes these.
  bool is_managed = false, is_unfinished = false;
  std::string digest, target;
  std::optional<Revision> rollback_to;

  static StoredBundle read(std::size_t hub, const Json& bundle);
  bool selects(const Recipient& worker) const { return worker.ns == ns && worker.is_selected_by(selector); }
  bool names_workers() const;  // and so can come to select no other
};

class History {
 public:
  void add(StoredBundle bundle);  // in place of the same one
  void remove(const StoredBundle& bundle);

  using Bundles = std::vector<StoredBundle>;  // the highest revision first
  const Bundles& in(const std::string& ns) const;
  const std::map<std::string, Bundles>& by_namespace() const { return bundles_; }
  bool empty() const { return bundles_.empty(); }

  std::map<Revision, const StoredBundle*, std::greater<>> revisions() const;  // one copy of each
  const StoredBundle* latest() const;                                         // null for none
  const StoredBundle* standing_for(const Recipient& worker) const;            // on any hub; null for none
  bool was_given(const Recipient& worker, Revision revision) const;           // live or not

  // What is no longer needed on one hub. Nothing is kept below a revision that takes the application from all workers.
  struct Tidying {
    std::vector<StoredBundle> retire, erase;
  };
  Tidying tidying(std::size_t hub, const std::vector<Recipient>& fleet) const;

 private:
  std::map<std::string, Bundles> bundles_;
};

}  // namespace hubtether::fleet
