// One application's bundles on the hubs: reading them, and writing them with the standbys first.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/app_rows.h"
#include "hubtether/fleet/package.h"

namespace hubtether::admin {

// The metadata of bundles on the hubs that are up. Without `app`, that of every application's live ones.
Task<fleet::Histories> read_histories(FleetSession& session, std::vector<fleet::BundleRule> rules, std::string app);

// All that is stored of one revision, but for its selector.
struct NewRevision {
  fleet::Revision number = 0;
  const fleet::Package* package = nullptr;
  std::string target;
  std::optional<fleet::Revision> rollback_to;
  Labels settings;
};

// The session, which has read the hubs' records, must outlive it.
class AppStore {
 public:
  AppStore(FleetSession& its_session, fleet::BundleRule its_rule, std::string its_app, fleet::History stored);

  FleetSession& session;
  const fleet::BundleRule rule;
  const std::string app;
  const std::vector<fleet::Recipient> recipients;  // the whole fleet, by name

  const fleet::History& history() const { return history_; }
  std::vector<std::size_t> standbys_first() const;  // of the hubs that are up
  Task<> read_again();
  Task<Result<fleet::Package>> fetch(fleet::StoredBundle bundle);

  // Gives a hub these copies: a selector by namespace. The status 409 says that another operator was there first.
  Task<Result<>> store(std::size_t hub, NewRevision revision, std::map<std::string, std::string> copies);
  bool has_rival(const NewRevision& revision) const;  // another content under its number
  std::size_t writes() const { return writes_; }      // that store() has made

  // These three go on after a failure, which is a warning or an error of the session's.
  Task<> tidy();
  Task<> mark_finished(fleet::Revision rollback);
  Task<> erase_removals(std::set<std::string> needed_in);  // but in these namespaces

 private:
  Json manifest_of(const NewRevision& revision, const std::string& ns, const std::string& selector) const;
  Task<Result<>> store_copy(std::size_t hub, const NewRevision& revision, std::string ns, std::string selector);
  Task<Result<>> write(std::size_t hub, kube::Call call);
  Task<Result<>> patch(const fleet::StoredBundle& bundle, Json metadata);
  Task<Result<>> erase(fleet::StoredBundle bundle);
  Task<> for_each(std::size_t hub, std::vector<fleet::StoredBundle> bundles,
                  std::function<Task<Result<>>(const fleet::StoredBundle&)> change);
  const kube::Resource& resource() const { return rule.kind() == "Secret" ? kube::secrets : kube::config_maps; }

  fleet::History history_;
  std::map<std::string, Labels> labels_;  // by namespace
  std::size_t writes_ = 0;
};

}  // namespace hubtether::admin
