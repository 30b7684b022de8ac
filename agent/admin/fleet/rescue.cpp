#include "hand_ins.h"
#include "hubtether/admin/fleet_rescue.h"
#include "hubtether/fleet/copies.h"
#include "hubtether/fleet/verdicts.h"
#include "report_watch.h"
#include "saved_sources.h"
#include "source_writer.h"

namespace hubtether::admin {
namespace {

using fleet::Restoration;

constexpr Duration wait_for_holds = 10s;

class RescuePlanner {
 public:
  RescuePlanner(FleetSession& session, std::size_t hub, std::set<std::string> trusted)
      : session_(session), hub_(hub), offers_(session.file, session.roster, std::move(trusted)) {}

  Task<RescuePlan> run(std::vector<std::string> workers, Duration timeout) {
    co_await collect_hand_ins(session_, hub_, std::move(workers), timeout, std::bind_front(&RescuePlanner::take, this),
                              errors_);
    const std::vector<rules::SourceRef> sources = offers_.sources();
    plan_.sources.resize(sources.size());
    co_await in_parallel(sources.size(), sources_at_once,
                         [&](std::size_t each) { return judge(sources[each], plan_.sources[each]); });
    std::erase_if(plan_.sources, [](const Restoration& each) {
      return each.action == Restoration::Action::none && each.refusal.empty();
    });
    std::ranges::sort(plan_.answered);
    errors_.tell_as_errors(session_);
    co_return std::move(plan_);
  }

 private:
  Task<> take(std::string worker, std::string lines) {
    plan_.answered.push_back(worker);
    std::set<std::string> mistakes;
    for (const std::string_view line : lines_of(lines)) {
      if (line.empty()) continue;
      std::size_t values_left = max_object_values;
      const Json json = parse_json_within(line, max_json_depth, values_left)
                            .value_or(Json{{"error", "it has handed in a line that is not JSON"}});
      if (json.contains("error") && mistakes.size() < 3) mistakes.insert(shorten(text_at(json, "error"), 700));
      if (const Json& loss = at(json, "loss"); loss.is_object())
        plan_.losses.push_back({worker, {shorten(text_at(loss, "object"), 700), shorten(text_at(loss, "why"), 400)}});
      if (at(json, "offer").is_object()) co_await take_offer(worker, rules::Offer::from_json(at(json, "offer")));
    }
    for (const std::string& mistake : mistakes) errors_.add(worker, mistake);
  }

  Task<> take_offer(std::string worker, rules::Offer offer) {
    const rules::SourceRef source = offer.source;
    Result<> added = fail("it has no right to read that Secret; `hubtether fleet enroll` grants those that sets map");
    std::set<rules::SecretName> secrets = rules::secrets_mapped_in(offer.manifest);
    if (offers_.is_mapped_secret(worker, offer)) secrets = {{source.ns, source.name}};
    bool may_read = true;
    for (const auto& [ns, name] : secrets) {
      const rbac::Grant secret{ns, "", kube::secrets.plural, "", name};
      may_read = may_read && co_await worker_may(session_, worker, hub_, secret, "get");
    }
    // The next `enroll` would grant it whatever a set maps.
    if (!may_read) offer.doubt = "it maps a Secret that the worker has no right to on this hub";
    if (may_read || !source.is_secret()) added = offers_.add(worker, std::move(offer));
    if (!added)
      plan_.losses.push_back({worker, {shorten(source.str(), 700), "it is not accepted: " + added.error().message}});
  }

  Task<> judge(const rules::SourceRef& source, Restoration& result) {
    const auto on_hub = co_await read_source(session_.hubs[hub_], source);
    result = on_hub ? offers_.judge(source, *on_hub)
                    : Restoration{.source = source, .refusal = "it cannot be read: " + on_hub.error().message};
  }

  FleetSession& session_;
  const std::size_t hub_;
  fleet::Offers offers_;
  RescuePlan plan_;
  Complaints errors_;
};

Task<> restore_one(Cluster& hub, Restoration& source, bool deletions) {
  if (!source.refusal.empty() || (source.action == Restoration::Action::remove) != deletions) co_return;
  const SourceWrite write{source.source, source.manifest, text_at(source.on_hub, "resourceVersion"),
                          fleet::anchors_of(source.on_hub)};
  const auto written = co_await write_source(hub, write);
  source.is_done = written.has_value();
  if (written) co_return;
  source.refusal = written.error().status == 409 ? "it has changed on the hub meanwhile" : written.error().message;
}

// What a deleted source had may have moved to one that is not there.
void hold_back_deletions(RescuePlan& plan) {
  std::set<std::string> waiting;
  for (const Restoration& each : plan.sources) {
    if (each.action != Restoration::Action::remove && !each.is_done)
      waiting.insert(each.workers.begin(), each.workers.end());
  }
  for (Restoration& each : plan.sources) {
    const auto is_waiting = [&](const std::string& worker) { return waiting.contains(worker); };
    if (each.action == Restoration::Action::remove && std::ranges::any_of(each.workers, is_waiting))
      each.refusal = "it is deleted only once the other sources of its workers are restored";
  }
}

}  // namespace

Task<RescuePlan> plan_rescue(FleetSession& session, std::size_t hub, std::vector<std::string> workers,
                             std::set<std::string> trusted, Duration timeout) {
  co_return co_await RescuePlanner(session, hub, std::move(trusted)).run(std::move(workers), timeout);
}

Task<> restore(FleetSession& session, std::size_t hub, RescuePlan& plan, std::string fleet_file, Duration timeout) {
  // A worker cannot tell a source that was deleted from one that its rule merely stopped selecting.
  std::vector<SourceToSave> going;
  for (const Restoration& each : plan.sources) {
    if (each.action == Restoration::Action::remove) going.push_back({each.source});
  }
  const auto saved = co_await save_sources(session, hub, std::move(going), std::move(fleet_file));
  if (!saved) co_return;
  plan.saved_in = *saved;
  ReportWatch reports(session);
  for (const bool deletions : {false, true}) {
    if (deletions) hold_back_deletions(plan);
    co_await in_parallel(plan.sources.size(), sources_at_once, [&](std::size_t each) {
      return restore_one(session.hubs[hub], plan.sources[each], deletions);
    });
  }
  std::set<std::string> healed;
  for (const Restoration& source : plan.sources) healed.insert(source.workers.begin(), source.workers.end());
  for (const Restoration& source : plan.sources) {
    for (const std::string& worker : source.is_done ? std::vector<std::string>() : source.workers) healed.erase(worker);
  }
  for (const RescuePlan::Loss& loss : plan.losses) healed.erase(loss.worker);
  const std::string& name = session.hubs[hub].name();
  const auto has_caught_up = [&](const std::string& worker) {
    const hub::WorkerReport& report = session.roster.member(worker).latest->report;
    return report.active == name ? report.held == 0 && (report.holds_id.empty() || report.leftovers > 0)
                                 : fleet::lag_of(report, name).empty();
  };
  std::vector<std::string> workers(healed.begin(), healed.end());
  co_await reports.wait_for(workers, has_caught_up, std::min(timeout, wait_for_holds), "have caught up");
  co_await reports.close();
  std::erase_if(workers, has_caught_up);
  if (!workers.empty()) session.warn("these still report holds, or that " + name + " is behind: " + some_of(workers));
}

}  // namespace hubtether::admin
