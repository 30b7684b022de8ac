// `fleet set`: changes the labels and values on the workers' records, and nothing else.
#include <fmt/core.h>

#include "hubtether/admin/fleet.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {
namespace {

using AttributesByHub = std::map<std::size_t, fleet::Attributes>;

Task<> list_attributes(FleetSession& session, std::size_t hub, std::map<std::string, AttributesByHub>& workers) {
  if (!session.is_up(hub)) co_return;
  const kube::ObjectSink take = [&](const Json& record) {
    const std::string &name = name_of(record), &ns = namespace_of(record);
    if (workers.contains(name) && (ns.empty() || ns == session.file.namespace_for(name)))
      workers[name][hub] = fleet::attributes_of(record);
    return Result<>();
  };
  const config::Record& type = session.config.record;
  const auto listed =
      co_await session.hubs[hub].list({type.api_version, type.kind, session.file.shared_namespace()}, take);
  if (!listed) session.cannot_use(session.hubs[hub], listed.error());
}

// With Hive a record is on one hub, and with KubeSlice the mirror makes the other.
void warn_of_missing_records(FleetSession& session, const std::vector<std::string>& workers) {
  if (session.file.hub_kind() != fleet::HubKind::plain) return;
  for (const std::size_t hub : session.hubs_ending_with(0)) {
    std::vector<std::string> missing = workers;
    std::erase_if(missing, [&](const std::string& name) { return session.roster.member(name).has_record_on(hub); });
    if (!missing.empty())
      session.warn(fmt::format("{} has no record of {}; `hubtether fleet enroll` makes it, with its labels and values",
                               session.hubs[hub].name(), some_of(missing)));
  }
}

class RecordWriter {
 public:
  explicit RecordWriter(FleetSession& session) : session_(session) {}

  // After a refusal the worker's own hub is left as it is, or the standby would be behind until someone notices.
  Task<> write(fleet::WorkerUpdate& update) {
    const config::Record& type = session_.config.record;
    const Json object =
        rbac::manifest(type.api_version, type.kind, session_.file.namespace_for(update.worker), update.worker);
    for (fleet::RecordUpdate& record : update.records) {
      if (record.is_done) continue;
      const auto merged = co_await session_.hubs[record.hub].merge(object, record.merge_patch());
      record.is_done = merged.has_value();
      if (merged) continue;
      const Cause cause = is_outage(merged.error()) ? Cause::outage
                          : record.is_mirrored      ? Cause::mirror
                                                    : Cause::refusal;
      failures_.try_emplace({record.hub, cause}, Failure{merged.error()})
          .first->second.workers.push_back(update.worker);
      if (cause == Cause::refusal) co_return;
    }
    if (std::ranges::none_of(update.records, &fleet::RecordUpdate::is_done)) nowhere_.push_back(update.worker);
  }

  // One message for each hub and cause, however many workers there are.
  bool report(const std::string& again) {
    bool is_fine = nowhere_.empty();
    for (const auto& [where, failure] : failures_) {
      const auto& [hub, cause] = where;
      const Cluster& cluster = session_.hubs[hub];
      const std::string workers = some_of(failure.workers);
      if (cause == Cause::mirror) {
        session_.warn(fmt::format("{}: {}; it is left to KubeSlice's mirror to update {}", cluster.name(),
                                  failure.first.message, workers));
      } else if (cause == Cause::outage) {
        session_.cannot_use(cluster, failure.first,
                            fmt::format("it lacks the change of {}; when it is back, {}", workers, again));
      } else {
        session_.cannot_use(cluster, failure.first, "the change of " + workers + " stopped there");
      }
      is_fine &= cause != Cause::refusal;
    }
    if (!nowhere_.empty()) session_.error("no hub took the change of " + some_of(nowhere_));
    return is_fine;
  }

 private:
  enum class Cause { outage, mirror, refusal };
  struct Failure {
    Error first;
    std::vector<std::string> workers;
  };

  FleetSession& session_;
  std::map<std::pair<std::size_t, Cause>, Failure> failures_;
  std::vector<std::string> nowhere_;
};

}  // namespace

Task<std::vector<fleet::WorkerUpdate>> plan_updates(FleetSession& session, WorkerChoice choice,
                                                    const fleet::Edits& edits) {
  std::vector<fleet::WorkerUpdate> updates;
  const auto workers = co_await session.choose_workers(std::move(choice), FleetSession::Reading::reports_and_records);
  if (!workers) co_return updates;
  std::map<std::string, AttributesByHub> present;
  for (const std::string& name : *workers) present.try_emplace(name);
  co_await in_parallel(session.hubs.size(), session.hubs.size(),
                       [&](std::size_t hub) { return list_attributes(session, hub, present); });
  if (!session.errors.empty()) co_return updates;
  warn_of_missing_records(session, *workers);
  const election::Settings settings = session.config.election_settings();
  for (const auto& [name, attributes] : present) {
    const fleet::Member& member = session.roster.member(name);
    const std::size_t own_hub = followed_by(member, settings).value_or(fleet::Followed{}).hub;
    updates.push_back(plan_update(name, member, own_hub, attributes, edits));
  }
  co_return updates;
}

Task<bool> write_updates(FleetSession& session, std::span<fleet::WorkerUpdate> updates, std::string again) {
  constexpr std::size_t at_once = 8;
  RecordWriter writer(session);
  std::size_t begun = 0;
  co_await in_parallel(updates.size(), at_once, [&](std::size_t each) {
    session.tell(Notice::progress, fmt::format("changing {} of {}", ++begun, counted(updates.size(), "worker")));
    return writer.write(updates[each]);
  });
  session.tell(Notice::progress, "");
  co_return writer.report(again);
}

}  // namespace hubtether::admin
