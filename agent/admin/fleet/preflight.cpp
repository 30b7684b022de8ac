// All that is found out about a revision before it is stored.
#include <fmt/core.h>

#include "hubtether/admin/rollout.h"
#include "hubtether/apply/changed_fields.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::admin {
namespace {

using fleet::Recipient, fleet::Recipients;

// A list is named as a whole, so a new image would show only as "containers".
void add_images(const Json& before, const Json& after, std::vector<std::string>& fields) {
  const std::string &was = text_at(before, "image"), &is = text_at(after, "image");
  if (!was.empty() && !is.empty() && was != is) fields.insert(fields.begin(), "image " + was + " to " + is);
  for (const auto& [key, inner] : members(after)) add_images(at(before, key), inner, fields);
  for (std::size_t index = 0; index < std::min(elements(before).size(), elements(after).size()); ++index)
    add_images(before[index], after[index], fields);
}

std::vector<ObjectChange> changes_between(const std::vector<rules::Desired>& before,
                                          const std::vector<rules::Desired>& after, bool is_secret, bool cascades) {
  std::map<rules::Key, const rules::Desired*> left;
  for (const rules::Desired& entry : before) left[entry.key] = &entry;
  std::vector<ObjectChange> changes;
  for (const rules::Desired& entry : after) {
    const auto earlier = left.extract(entry.key);
    if (!earlier) changes.push_back({"create", entry.key.str()});
    if (!earlier || earlier.mapped()->body == entry.body) continue;
    const Json was = reparse(earlier.mapped()->body), is = reparse(entry.body);
    changes.push_back({"change", entry.key.str(), apply::fields_changed(was, is)});
    if (!is_secret && rules::is_workload(entry.key)) add_images(was, is, changes.back().fields);
  }
  for (const auto& [key, entry] : left) {
    if (!entry->keep) changes.push_back({rules::is_cascading(key) && !cascades ? "hold" : "delete", key.str()});
  }
  return changes;
}

// No hub need still have the manifests of what is held, as after a first `fleet delete`.
void add_held(const AppStore& store, const Recipients& workers, std::vector<ObjectChange>& changes) {
  for (const Recipient* worker : workers) {
    const AppStatus* status = fleet::Goal{store.rule.name(), store.app}.status_on(*worker->member);
    if (status == nullptr || status->state == AppStatus::deleted) continue;
    const std::string example = status->message.substr(0, status->message.find(": "));
    changes.push_back({"delete", "all that is left of it" + (example.empty() ? "" : ", such as " + example)});
    return;
  }
}

// An agent that knows no revisions would apply all that it can see, together and without their values.
bool are_agents_ready(AppStore& store, const Shipment& shipment) {
  std::vector<std::string> old;
  for (const Recipient& worker : store.recipients) {
    const bool sees_it = store.rule.is_shared() || std::ranges::binary_search(shipment.audience.workers, &worker);
    if (sees_it && worker.member->latest && !worker.member->latest->report.apps) old.push_back(worker.name);
  }
  if (old.empty()) return true;
  store.session.error("nothing was changed, as these agents are too old to tell revisions apart: " + some_of(old) +
                      ". Upgrade them first, or take them out with `hubtether fleet remove`");
  return false;
}

// A rollout that has begun may go on, as after a promotion, and a rollback cannot wait.
bool are_hubs_ready(AppStore& store, const Shipment& shipment, const fleet::RolloutPlan& plan, bool force) {
  FleetSession& session = store.session;
  const auto is_same_rollout = [&](const fleet::StoredBundle& each) {
    return each.revision == plan.revision && each.target == plan.audience.selector;
  };
  const auto has_begun = [&](const Recipient* worker) {
    return std::ranges::any_of(store.history().in(worker->ns), is_same_rollout);
  };
  std::vector<std::string> down;
  for (std::size_t hub = 0; hub < session.hubs.size(); ++hub) {
    if (!session.is_up(hub)) down.push_back(session.hubs[hub].name());
  }
  if (down.empty() || force || shipment.rollback_to || std::ranges::any_of(plan.audience.workers, has_begun))
    return true;
  session.error(
      fmt::format("nothing was changed, as {} would miss this revision. Wait until it is back, or give --force",
                  join(down, " and ")));
  return false;
}

void warn_of_content(AppStore& store, const Shipment& shipment) {
  if (const std::string where = shipment.package.lookalike(); !where.empty())
    store.session.warn(where + ": something starts with ${hubtether. but is no placeholder, so it is left as it is");
  if (store.rule.is_shared() && store.rule.kind() == "Secret" && shipment.package.removal() == fleet::Removal::none)
    store.session.warn("rule " + store.rule.name() + " has a shared namespace, so every worker can read this bundle");
}

Task<Result<std::vector<Upgrade>>> upgrades_of(AppStore& store, const Shipment& shipment, std::size_t& objects) {
  std::map<std::optional<fleet::Revision>, Recipients> by_revision;
  for (const Recipient* worker : shipment.audience.workers) {
    const fleet::StoredBundle* standing = store.history().standing_for(*worker);
    by_revision[standing != nullptr ? std::optional(standing->revision) : std::nullopt].push_back(worker);
  }
  std::vector<Upgrade> upgrades;
  for (const auto& [from, workers] : by_revision) {
    const Recipient& first = *workers.front();
    const auto after = shipment.package.objects_for(first, store.rule);
    if (!after) co_return fail(after.error());
    objects = after->size();
    Result<std::vector<rules::Desired>> before;
    if (from) {
      const auto stored = co_await store.fetch(*store.history().standing_for(first));
      before = stored.and_then([&](const fleet::Package& package) { return package.objects_for(first, store.rule); });
    }
    if (!before) store.session.warn(fmt::format("cannot compare with revision {}: {}", *from, before.error().message));
    const fleet::Removal removal = shipment.package.removal();
    auto changes = changes_between(before.value_or(std::vector<rules::Desired>()), *after,
                                   store.rule.kind() == "Secret", removal == fleet::Removal::cascading);
    if (changes.empty() && removal != fleet::Removal::none) add_held(store, workers, changes);
    upgrades.push_back({from, workers, std::move(changes)});
  }
  co_return upgrades;
}

}  // namespace

Task<std::optional<Preflight>> preflight(AppStore& store, const Shipment& shipment, bool force) {
  FleetSession& session = store.session;
  const std::size_t errors_before = session.errors.size();
  Preflight found{{.app = store.app, .audience = shipment.audience}};
  choose_revision(found.plan, shipment.package.digest(), store.history(), store.rule, store.recipients);
  if (const auto staged = plan_stages(found.plan, shipment.stages, store.history()); !staged)
    session.error(staged.error().message);
  for (const std::string& mistake :
       shipment.package.mistakes_for(shipment.audience.workers, store.rule, session.config))
    session.error(mistake);
  if (session.errors.size() > errors_before) co_return std::nullopt;
  auto upgrades = co_await upgrades_of(store, shipment, found.objects);
  if (!upgrades) session.error(upgrades.error().message);
  if (!upgrades || !are_agents_ready(store, shipment) || !are_hubs_ready(store, shipment, found.plan, force))
    co_return std::nullopt;
  warn_of_content(store, shipment);
  found.upgrades = std::move(*upgrades);
  co_return found;
}

Task<std::optional<Shipment>> prepare_rollback(AppStore& store, std::optional<fleet::Revision> to,
                                               std::optional<fleet::Audience> chosen) {
  const auto rollback = plan_rollback(store.history(), store.recipients, to, chosen);
  Result<fleet::Package> package = fail(rollback ? Error{"its latest revision is for no worker"} : rollback.error());
  if (rollback && !rollback->audience.workers.empty()) package = co_await store.fetch(rollback->source);
  if (!package) {
    store.session.error("cannot roll back " + store.app + ": " + package.error().message);
    co_return std::nullopt;
  }
  co_return Shipment{std::move(*package), rollback->audience, rollback->to, {}, rollback->others};
}

}  // namespace hubtether::admin
