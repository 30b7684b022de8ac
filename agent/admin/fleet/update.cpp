// `fleet update`: the plan, and the order of its steps. It reads each hub once for all workers, and writes only what
// differs.
#include <fmt/core.h>

#include "enroll_trust.h"
#include "hubtether/core/mailbox.h"
#include "hubtether/core/marks.h"
#include "hubtether/fleet/enrollment.h"
#include "report_watch.h"
#include "worker_update.h"

namespace hubtether::admin {
namespace {

// An agent that is being restarted counts as silent for about this long. One that is off is not worth a longer wait.
constexpr Duration restart_time = 5s;

Task<> warn_of_exposures(FleetSession& session) {
  Cluster& hub = session.hubs[session.hubs_ending_with(0).front()];
  const auto discovery = co_await hub.discover_all(session.config, rules::Side::hub);
  for (const std::string& warning : exposures_of(session.file, session.config, discovery.value_or(rbac::Discovery())))
    session.warn(warning);
}

class FleetUpdate {
 public:
  FleetUpdate(FleetSession& session, const fleet::FleetKeys& keys, const UpdateOptions& options,
              std::vector<rules::HubAccess> trust, std::vector<Delivery>& deliveries)
      : session_(session), order_{keys, options, std::move(trust)}, deliveries_(deliveries) {}

  // False if nothing is to be sent.
  bool plan(const std::vector<std::string>& workers) {
    fleet::Target target{session_.config.election_settings(), digest_of(session_.file)};
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      for (const net::CertificateInfo& each : net::describe_certificates(order_.trust[hub].ca))
        target.authorities[session_.hubs[hub].name()].push_back(each.id);
    }
    for (const std::string& worker : workers) deliveries_.push_back(plan_for(worker, target));
    std::exchange(order_.errors, {}).tell_as_errors(session_);
    return std::ranges::count(deliveries_, Delivery::State::planned, &Delivery::state) > 0;
  }

  Task<> carry_out() {
    std::map<std::string, Holdings> holdings;  // by label
    for (const Delivery& each : deliveries_) holdings[session_.file.enrollment_of(each.worker)];
    for (const std::size_t hub : session_.hubs_ending_with(0)) {
      const auto read = co_await read_holdings(hub, holdings);
      read ? order_.hubs.push_back(hub) : session_.cannot_use(session_.hubs[hub], read.error());
    }
    warn_of_hubs_left_out();
    order_.now = runtime::wall_time();
    for (Delivery& each : deliveries_) {
      if (each.state != Delivery::State::planned) continue;
      updates_.try_emplace(each.worker, session_, order_, *session_.file.config_for(each.worker),
                           std::move(holdings[session_.file.enrollment_of(each.worker)]), each);
    }
    co_await for_each_worker(&WorkerUpdate::send, "sent");
    co_await wait_for_answers();
    co_await for_each_worker(&WorkerUpdate::conclude, "tidied");
    order_.errors.tell_as_errors(session_);
  }

 private:
  Delivery plan_for(const std::string& worker, const fleet::Target& target) {
    const fleet::Member& member = session_.roster.member(worker);
    const auto config = session_.file.config_for(worker);
    Delivery delivery{
        .worker = worker,
        .problem = config ? obstacle_to_update(member, session_.file, order_.keys, session_.hubs_ending_with(0))
                          : config.error().message};
    if (!delivery.problem.empty()) {
      delivery.state = Delivery::State::left_out;
      order_.errors.add(worker, delivery.problem);
      return delivery;
    }
    delivery.changes = member.latest ? changes_for(member.latest->report, target)
                                     : std::vector<std::string>{"unknown, as it has not reported"};
    if (member.updates() && member.updates()->key_id != order_.keys.current.public_key().id())
      delivery.changes.emplace_back("the new key");
    delivery.changes.emplace_back(order_.options.rotate ? "new accounts" : "fresh tokens");
    return delivery;
  }

  Task<Result<>> read_holdings(std::size_t hub, std::map<std::string, Holdings>& holdings) {
    const std::string selector =
        marks::enrolled_label + (holdings.size() == 1 ? "=" + holdings.begin()->first : std::string());
    const auto holder_of = [&holdings](const Json& object) {
      const auto found = holdings.find(text_at(object, "metadata", "labels", marks::enrolled_label));
      return found == holdings.end() ? nullptr : &found->second;
    };
    const kube::ObjectSink take_object = [&](Json object) {
      if (Holdings* holder = holder_of(object)) add_once(holder->objects[hub], std::move(object));
      return Result<>();
    };
    const kube::ObjectSink take_update = [&](const Json& secret) {
      if (Holdings* holder = holder_of(secret)) holder->posted = std::max(holder->posted, fleet::posted_serial(secret));
      return Result<>();
    };
    if (const auto listed = co_await list_enrolled(session_.hubs[hub], selector, take_object); !listed)
      co_return listed;
    const std::string records = session_.file.shared_namespace();
    const kube::Query updates{"v1", "Secret", records.empty() ? "" : mailbox::namespace_beside(records), selector};
    co_return co_await session_.hubs[hub].list(updates, take_update, true);
  }

  void warn_of_hubs_left_out() {
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (std::ranges::count(order_.hubs, hub) == 0)
        session_.warn("the workers get no new token or right on " + session_.hubs[hub].name() +
                      "; run this command again when it is back");
    }
  }

  Task<> for_each_worker(Task<> (WorkerUpdate::*step)(), std::string what) {
    std::vector<WorkerUpdate*> all;
    all.reserve(updates_.size());
    for (auto& [worker, update] : updates_) all.push_back(&update);
    co_await in_parallel(all.size(), workers_at_once, [&](std::size_t each) {
      session_.tell(Notice::progress, fmt::format("{} of {} {}", each, all.size(), what));
      return (all[each]->*step)();
    });
    session_.tell(Notice::progress, "");
  }

  Task<> wait_for_answers() {
    std::vector<std::string> running, silent;
    for (const Delivery& each : deliveries_) {
      const fleet::Member& member = session_.roster.member(each.worker);
      if (each.state == Delivery::State::sent)
        (!member.latest || member.why_silent().empty() ? running : silent).push_back(each.worker);
    }
    ReportWatch watch(session_);
    const auto has_answered = [this](const std::string& worker) { return updates_.at(worker).has_answered(); };
    const Duration timeout = order_.options.timeout;
    const MonoTime began = runtime::now();
    co_await watch.wait_for(std::move(running), has_answered, timeout, "have answered");
    co_await watch.wait_for(std::move(silent), has_answered, began + std::min(timeout, restart_time) - runtime::now(),
                            "that were silent have answered");
    co_await watch.close();
  }

  FleetSession& session_;
  WorkerUpdate::Order order_;
  std::vector<Delivery>& deliveries_;
  std::map<std::string, WorkerUpdate> updates_;
};

}  // namespace

Task<Deliveries> update_fleet(FleetSession& session, const fleet::FleetKeys& keys, UpdateOptions options,
                              std::function<bool(const std::vector<Delivery>&)> agree) {
  Deliveries outcome;
  const auto trust = trust_for_workers(session);
  if (!trust) {
    session.error(trust.error().message);
    co_return Deliveries{.is_misconfigured = true};
  }
  const auto workers = co_await session.choose_workers(options.choice, FleetSession::Reading::reports_and_records);
  if (!workers) co_return outcome;
  if (workers->empty()) session.warn("the fleet has no workers yet; see `hubtether fleet enroll --help`");
  outcome.is_misconfigured = !co_await would_trust_hubs(session, *trust);
  FleetUpdate update(session, keys, options, *trust, outcome.workers);
  if (outcome.is_misconfigured || !update.plan(*workers)) co_return outcome;
  co_await warn_of_exposures(session);
  if (agree(outcome.workers)) co_await update.carry_out();
  co_return outcome;
}

}  // namespace hubtether::admin
