#include "hubtether/admin/app_store.h"

#include <fmt/core.h>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {
namespace {

using fleet::StoredBundle;

constexpr std::size_t writes_at_once = 8;

std::vector<fleet::Recipient> recipients_of(const FleetSession& session, const fleet::BundleRule& rule) {
  const election::Settings settings = session.config.election_settings();
  std::vector<fleet::Recipient> all;
  for (const auto& [name, member] : session.roster.members()) {
    if (member.in_fleet) all.push_back(fleet::Recipient::of(name, session.roster, rule, settings));
  }
  return all;
}

// Only what the rule's agents would see, or saw before it was retired: two rules may read one namespace.
Task<Result<>> list_bundles(FleetSession& session, std::size_t hub, fleet::BundleRule rule, std::string app,
                            fleet::Histories& histories) {
  std::map<std::string, std::string> workers;  // by namespace; one will do
  for (const auto& [name, member] : session.roster.members()) {
    if (member.in_fleet) workers.emplace(rule.namespace_for(name), name);
  }
  const kube::ObjectSink take = [&](const Json& bundle) {
    const auto worker = workers.find(namespace_of(bundle));
    if (worker == workers.end() || (!app.empty() && rules::app_of(bundle) != app)) return Result<>();
    Labels labels{{marks::bundle_label, "true"}};
    for (const auto& [key, value] : members(at(bundle, "metadata", "labels"))) labels[key] = text(value);
    const auto selector = Selector::parse(rule.options_for(worker->second).label_selector);
    if (selector && selector->matches(labels))
      histories[{rules::app_of(bundle), rule.name()}].add(StoredBundle::read(hub, bundle));
    return Result<>();
  };
  kube::Query query{"v1", rule.kind(), rule.is_shared() ? rule.namespace_for("") : "", marks::bundle_label};
  const auto live = co_await session.hubs[hub].list(query, take, true);
  if (!live || app.empty()) co_return live;
  query.label_selector = fmt::format("{}={}", marks::revision_of_label, as_label_value(app));
  co_return co_await session.hubs[hub].list(query, take, true);
}

Task<> read_hub_bundles(FleetSession& session, std::size_t hub, const std::vector<fleet::BundleRule>& rules,
                        const std::string& app, fleet::Histories& histories) {
  for (const fleet::BundleRule& rule : rules) {
    if (!session.is_up(hub)) co_return;
    const auto listed = co_await list_bundles(session, hub, rule, app, histories);
    if (listed) continue;
    session.cannot_use(session.hubs[hub], listed.error());
    session.hubs[hub].give_up(listed.error());
  }
}

using Write = std::function<Task<Result<>>(std::size_t)>;

Task<> unless_failed(const Write& write, std::size_t index, Result<>& outcome) {
  if (!outcome) co_return;
  if (auto written = co_await write(index); !written) outcome = std::move(written);
}

Task<Result<>> until_one_fails(std::size_t count, Write write) {
  Result<> outcome;
  co_await in_parallel(count, writes_at_once, [&](std::size_t index) { return unless_failed(write, index, outcome); });
  co_return outcome;
}

}  // namespace

Task<fleet::Histories> read_histories(FleetSession& session, std::vector<fleet::BundleRule> rules, std::string app) {
  fleet::Histories histories;
  co_await in_parallel(session.hubs.size(), session.hubs.size(),
                       [&](std::size_t hub) { return read_hub_bundles(session, hub, rules, app, histories); });
  co_return histories;
}

AppStore::AppStore(FleetSession& its_session, fleet::BundleRule its_rule, std::string its_app, fleet::History stored)
    : session(its_session),
      rule(std::move(its_rule)),
      app(std::move(its_app)),
      recipients(recipients_of(session, rule)),
      history_(std::move(stored)) {
  for (const fleet::Recipient& worker : recipients) {
    if (!labels_.contains(worker.ns)) labels_[worker.ns] = rule.labels_for(worker.name).value_or(Labels());
  }
}

std::vector<std::size_t> AppStore::standbys_first() const {
  const auto active = followed_by_most(session.roster, "", session.config.election_settings());
  return session.hubs_ending_with(active ? active->hub : 0);
}

Task<> AppStore::read_again() {
  const std::vector rules{rule};
  fleet::Histories histories = co_await read_histories(session, rules, app);
  history_ = std::move(histories[{app, rule.name()}]);
}

Task<Result<fleet::Package>> AppStore::fetch(StoredBundle bundle) {
  const auto stored = co_await session.hubs[bundle.hub].call({.path = resource().path(bundle.ns, bundle.name)});
  if (!stored) co_return fail("cannot read " + bundle.name + " on " + session.hubs[bundle.hub].name(), stored.error());
  co_return fleet::Package::of_stored(*stored);
}

Json AppStore::manifest_of(const NewRevision& revision, const std::string& ns, const std::string& selector) const {
  Json bundle = revision.package->bundle(rule.kind());
  Json& metadata = bundle["metadata"];
  metadata.update(
      {{"name", fmt::format("{}.v{}", app, revision.number)}, {"namespace", ns}, {"labels", labels_.at(ns)}});
  metadata["labels"][marks::revision_of_label] = as_label_value(app);
  Json& annotations = metadata["annotations"];
  annotations.update({{marks::app, app},
                      {marks::revision, std::to_string(revision.number)},
                      {marks::digest, revision.package->digest()},
                      {marks::target, revision.target}});
  for (const auto& [key, value] : revision.settings) annotations[key] = value;
  if (!selector.empty()) annotations[marks::workers] = selector;
  if (revision.rollback_to)
    annotations.update({{marks::rollback_to, std::to_string(*revision.rollback_to)}, {marks::unfinished, "true"}});
  return bundle;
}

Task<Result<>> AppStore::write(std::size_t hub, kube::Call call) {
  const bool is_patch = call.method == "PATCH";
  call.secret = rule.kind() == "Secret";
  call.accept = kube::only_metadata;
  const auto written = co_await session.hubs[hub].call(std::move(call));
  if (written) history_.add(StoredBundle::read(hub, *written));
  // Another operator may have tidied it away.
  co_return written || (is_patch && written.error().fault == Fault::not_found) ? Result<>() : fail(written.error());
}

Task<Result<>> AppStore::patch(const StoredBundle& bundle, Json metadata) {
  return write(bundle.hub, {.method = "PATCH",
                            .path = resource().path(bundle.ns, bundle.name),
                            .body = dump({{"metadata", std::move(metadata)}}),
                            .content_type = kube::merge_patch});
}

Task<Result<>> AppStore::erase(StoredBundle bundle) {
  const auto erased =
      co_await session.hubs[bundle.hub].remove(rbac::manifest("v1", rule.kind(), bundle.ns, bundle.name));
  if (erased) history_.remove(bundle);
  co_return erased.map([](std::size_t) {});
}

// A revision is created and never overwritten, so the hub decides which of two operators gets its number.
Task<Result<>> AppStore::store_copy(std::size_t hub, const NewRevision& revision, std::string ns,
                                    std::string selector) {
  const fleet::History::Bundles& stored = history_.in(ns);
  const auto present = std::ranges::find_if(
      stored, [&](const StoredBundle& each) { return each.hub == hub && each.revision == revision.number; });
  const bool is_there = present != stored.end();
  if (is_there && present->workers == selector) co_return Result<>();
  ++writes_;
  Json change;
  if (is_there) change["resourceVersion"] = present->version;
  change["annotations"] = {{marks::workers, selector.empty() ? Json() : Json(selector)},
                           {marks::target, revision.target}};
  auto writing =
      is_there
          ? patch(*present, change)
          : write(hub,
                  {.method = "POST", .path = resource().path(ns), .body = dump(manifest_of(revision, ns, selector))});
  const auto written = co_await std::move(writing);
  co_return written ? written : fail(fmt::format("cannot store {}/{}.v{}", ns, app, revision.number), written.error());
}

Task<Result<>> AppStore::store(std::size_t hub, NewRevision revision, std::map<std::string, std::string> copies) {
  const std::vector<std::pair<std::string, std::string>> wanted(copies.begin(), copies.end());
  co_return co_await until_one_fails(wanted.size(), [&](std::size_t index) {
    return store_copy(hub, revision, wanted[index].first, wanted[index].second);
  });
}

bool AppStore::has_rival(const NewRevision& revision) const {
  const std::string digest = revision.package->digest();
  return std::ranges::any_of(history_.by_namespace(), [&](const auto& in_namespace) {
    return std::ranges::any_of(in_namespace.second, [&](const StoredBundle& each) {
      return each.revision == revision.number && each.digest != digest;
    });
  });
}

Task<> AppStore::for_each(std::size_t hub, std::vector<StoredBundle> bundles,
                          std::function<Task<Result<>>(const StoredBundle&)> change) {
  const auto changed =
      co_await until_one_fails(bundles.size(), [&](std::size_t index) { return change(bundles[index]); });
  if (!changed) session.cannot_use(session.hubs[hub], changed.error(), "run this command again to finish there");
}

Task<> AppStore::tidy() {
  const Json retirement = {{"labels", {{marks::bundle_label, nullptr}}}};
  for (const std::size_t hub : standbys_first()) {
    const fleet::History::Tidying tidying = history_.tidying(hub, recipients);
    co_await for_each(hub, tidying.retire, [&](const StoredBundle& bundle) { return patch(bundle, retirement); });
    co_await for_each(hub, tidying.erase, [&](const StoredBundle& bundle) { return erase(bundle); });
  }
}

Task<> AppStore::mark_finished(fleet::Revision rollback) {
  const Json finished = {{"annotations", {{marks::unfinished, nullptr}}}};
  for (const std::size_t hub : standbys_first()) {
    std::vector<StoredBundle> copies;
    for (const auto& [ns, all] : history_.by_namespace()) {
      std::ranges::copy_if(all, std::back_inserter(copies), [&](const StoredBundle& each) {
        return each.hub == hub && each.revision == rollback && each.is_unfinished;
      });
    }
    co_await for_each(hub, copies, [&](const StoredBundle& bundle) { return patch(bundle, finished); });
  }
}

// Only where nothing is left below it, which would stand again.
Task<> AppStore::erase_removals(std::set<std::string> needed_in) {
  for (const std::size_t hub : standbys_first()) {
    std::vector<StoredBundle> alone;
    for (const auto& [ns, all] : history_.by_namespace()) {
      const auto first = std::ranges::find(all, hub, &StoredBundle::hub);
      if (std::ranges::count(all, hub, &StoredBundle::hub) == 1 && first->removal != fleet::Removal::none &&
          !needed_in.contains(ns))
        alone.push_back(*first);
    }
    co_await for_each(hub, alone, [&](const StoredBundle& bundle) { return erase(bundle); });
  }
}

}  // namespace hubtether::admin
