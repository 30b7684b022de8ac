#include "hubtether/engine/engine.h"

#include <algorithm>

#include "feed.h"
#include "hubtether/core/log.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/objects.h"
#include "hubtether/engine/applier.h"
#include "hubtether/plan/throttle.h"

namespace hubtether::engine {
using namespace plan;
namespace {

constexpr Duration unused_kind_check = 1min;

// Shows the planner what is stored in one collection.
class TargetWatch final : kube::WatchHandler {
 public:
  TargetWatch(Surroundings& around, rules::WatchSpec target)
      : around_(around), target_(std::move(target)), scope_(around.scope) {
    rules::WatchSpec watched = target_;
    if (!exhaustive()) watched.label_selector = around.planner.owner().selector(target_.side);
    around.planner.set_target(target_, exhaustive(), freshness_, runtime::now());
    around.watch(watched, *around.planner.followed(), *this, scope_);
  }

  const Freshness& freshness() const { return freshness_; }

 private:
  // Seeing a whole namespace saves a read before each create. A hub's is shared with the fleet, and too large for that.
  bool exhaustive() const { return target_.side == Side::worker && !target_.ns.empty(); }

  void list_started(const kube::Resource& resource) override {
    if (target_.side == Side::worker)
      around_.namespaced[{group_of(resource.api_version), resource.kind}] = resource.namespaced;
    list_began_ = around_.planner.begin_list(target_);
  }

  void listed(Json object) override { around_.planner.observe(target_.side, object, runtime::now()); }

  void list_finished(const std::string&) override {
    freshness_ = {Freshness::State::current};
    around_.planner.end_list(target_, list_began_, runtime::now());
    ++around_.targets_version;
    around_.work.notify();
  }

  void changed(Json object, bool deleted) override {
    if (deleted) {
      around_.planner.observe_deletion(target_.side, object, runtime::now());
    } else {
      around_.planner.observe(target_.side, object, runtime::now());
    }
    around_.work.notify();
  }

  void interrupted(const Error& why) override {
    freshness_ = freshness_after(why, freshness_);

    around_.planner.set_target(target_, exhaustive(), freshness_, runtime::now());
    around_.work.notify();
  }

  Surroundings& around_;
  const rules::WatchSpec target_;
  Scope scope_;
  Freshness freshness_;

  Sequence list_began_ = 0;
};

rules::WatchSpec everywhere(const Kinds::value_type& kind) { return {Side::worker, kind.first, kind.second}; }

}  // namespace

rules::HubAccess access_of(const kube::Credentials& credentials) {
  const kube::Secrets& secrets = credentials.current();
  const kube::Route& route = credentials.route();
  return {.endpoint = route.endpoint.str(),
          .ca = secrets.tls.ca.value_or(""),
          .token = secrets.token,
          .certificate = secrets.tls.certificate,
          .key = secrets.tls.key,
          .tls_server_name = route.tls_server_name,
          .proxy_url = route.proxy ? route.proxy->str() : ""};
}

struct Engine::State {
  State(const std::vector<rules::Rule>& rules, Settings given, const std::vector<Hub>& hubs, kube::Client& worker,
        Gate& given_gate, Ledger ledger, Scope& parent)
      : settings(std::move(given)),
        gate(given_gate),
        scope(parent),
        planner(rules, hubs.size(), Pruner(settings.prune, rules.size(), std::move(ledger)), settings.agent, gate),
        around{rules, worker, planner, gate, scope, settings.hub_retry},
        throttles{Throttle(settings.concurrency), Throttle(settings.concurrency)} {}

  Settings settings;
  Gate& gate;
  Scope scope;
  Planner planner;
  Surroundings around;
  Callbacks callbacks;
  std::vector<std::string> hub_names;
  std::vector<std::vector<std::unique_ptr<Feed>>> feeds;  // by hub, then rule
  std::map<rules::WatchSpec, std::unique_ptr<TargetWatch>> targets;
  std::vector<bool> targets_open;  // by rule
  Kinds kinds;
  MonoTime kinds_checked_at = runtime::now();

  Signal gate_moved;
  std::array<Throttle, 2> throttles;  // by side
  std::stop_source hub_jobs;          // stopped at a switch: the hub that is left may well be hanging

  Throttle& throttle(Side side) { return throttles.at(static_cast<std::size_t>(side)); }

  void open_target(const rules::WatchSpec& target) {
    if (!targets.contains(target)) targets[target] = std::make_unique<TargetWatch>(around, target);
  }

  // After the rule's own list, so that each stored object is compared as it arrives and need not be read again.
  void open_targets() {
    for (std::size_t rule = 0; rule < around.rules.size(); ++rule) {
      if (targets_open[rule] || !feeds[*planner.followed()][rule]->settled()) continue;
      targets_open[rule] = true;
      for (const rules::WatchSpec& target : around.rules[rule].targets) open_target(target);
      if (!around.rules[rule].any_kind) continue;
      for (const auto& kind : kinds) open_target(everywhere(kind));
    }
  }

  // One watch serves all versions of a kind, until that version is no longer served.
  void need_target(const rules::Desired& desired) {
    const auto known =
        std::ranges::find_if(kinds, [&](const auto& kind) { return everywhere(kind).covers(desired.key); });
    if (known != kinds.end()) {
      const auto watch = targets.find(everywhere(*known));
      if (known->first == desired.api_version || watch == targets.end() || !watch->second->freshness().not_served)
        return;
      drop_kind(*known);
    }
    open_target(everywhere(*kinds.emplace(desired.api_version, desired.key.kind).first));
  }

  void drop_kind(const Kinds::value_type& kind) {
    const rules::WatchSpec target = everywhere(kind);
    const auto names_it = [&](const rules::Rule& rule) { return std::ranges::count(rule.targets, target) > 0; };
    if (std::ranges::none_of(around.rules, names_it)) {
      planner.drop_target(target);
      targets.erase(target);
    }
    kinds.erase(kinds.find(kind));
  }

  void drop_unused_kinds(MonoTime now) {
    if (now - kinds_checked_at < unused_kind_check || !planner.loaded(Planner::Lists::current_or_not_served)) return;
    kinds_checked_at = now;
    for (const auto& kind : Kinds(kinds)) {
      const auto watch = targets.find(everywhere(kind));
      const bool seen_whole =
          watch != targets.end() && (watch->second->freshness().current() || watch->second->freshness().not_served);
      if (seen_whole && !planner.uses(watch->first)) drop_kind(kind);
    }
  }

  // Renders and plans. Returns when to do so again even if nothing happens.
  MonoTime plan(MonoTime now) {
    MonoTime next = now + 1h;
    for (const auto& of_hub : feeds) {
      for (const auto& feed : of_hub) next = std::min(next, feed->refresh(now).value_or(next));
    }
    if (planner.followed()) {
      open_targets();
      drop_unused_kinds(now);
    }
    return std::min(next, planner.advance(now).value_or(next));
  }

  Task<> dispatch() {
    const std::stop_callback with_scope(scope.token(), [this] { hub_jobs.request_stop(); });
    while (!scope.stopped()) {
      const MonoTime next = plan(runtime::now());
      callbacks.planned();
      while (gate.is_open(runtime::now())) {
        auto job = planner.next_job([this](Lane lane) { return throttle(lane.side).has_room(lane.retry); });
        if (!job) break;
        throttle(job->key.side).start(job->failures > 0);
        scope.spawn(run(std::move(*job)));
      }
      co_await around.work.wait(scope.token(), next - runtime::now());
    }
  }

  // A job waits for the fence, but never through a freeze: what it carries would be stale afterwards.
  Task<bool> pass_fence(const FenceToken& ticket) {
    while (gate.admit(ticket, runtime::now()) == Gate::Answer::needs_read && !scope.stopped()) {
      callbacks.read_record(ticket.hub, ticket.received);
      co_await gate_moved.wait(scope.token());
    }
    co_return gate.admit(ticket, runtime::now()) == Gate::Answer::pass;
  }

  Task<> run(Job job) {
    const auto permitted = [&] {
      return gate.admit(job.ticket, runtime::now()) == Gate::Answer::pass && planner.still_wanted(job);
    };
    JobResult result{.outcome = fail("the gate is shut", Fault::stopped)};
    if (co_await pass_fence(job.ticket) && !scope.stopped()) {
      result = co_await carry_out(around.client(job.key.side, job.ticket.hub),
                                  {job, around.rules[job.rule].name, planner.owner(), permitted, callbacks.written},
                                  job.key.side == Side::hub ? hub_jobs.get_token() : scope.token());
    }
    report(job, result);
    throttle(job.key.side).finish(job.failures > 0, !result.outcome && result.outcome.error().status == 429);
    planner.finish(job, result, runtime::now());

    around.work.notify();
  }

  static void report(const Job& job, const JobResult& result) {
    if (!result.outcome && result.outcome.error().fault != Fault::stopped) {
      // A single failure is often a race that the retry settles, and an outage is no news about this object.
      const bool news = job.failures == 1 && result.outcome.error().fault != Fault::network;
      log::write(news ? log::Level::warn : log::Level::debug, job.key.str() + ": " + result.outcome.error().message);
    } else if (result.wrote && !job.wanted) {
      log::info((job.action == Action::prune ? "pruned " : "released ") + job.key.str());
    } else if (result.wrote) {
      log::debug("wrote " + job.key.str());
    }
  }
};

Engine::Engine(const std::vector<rules::Rule>& rules, Settings settings, const std::vector<Hub>& hubs,
               kube::Client& worker, Gate& gate, Ledger ledger, Kinds kinds, Callbacks callbacks, Scope& parent)
    : state_(std::make_unique<State>(rules, std::move(settings), hubs, worker, gate, std::move(ledger), parent)) {
  State& state = *state_;
  state.kinds = std::move(kinds);
  state.callbacks = std::move(callbacks);
  state.around.needs_target = [&state](const rules::Desired& desired) { state.need_target(desired); };
  for (const Hub& hub : hubs) {
    state.hub_names.push_back(hub.name);
    state.around.hubs.push_back({hub.client});
    auto& feeds = state.feeds.emplace_back();
    for (const rules::Rule& rule : rules) {
      feeds.push_back(
          (rule.each ? per_object_feed : rendered_feed)(state.around, {state.feeds.size() - 1, feeds.size()}));
    }
  }
  state.scope.spawn(state.dispatch());
}

Engine::~Engine() = default;

void Engine::set_record(std::size_t hub, Json record) {
  HubView& view = state_->around.hubs[hub];
  if (!record.is_null()) record["metadata"].erase("managedFields");
  if (record == view.record) return;
  if (at(record, "metadata", "uid") != at(view.record, "metadata", "uid")) {
    // The record has been away, even if no read saw that. What went with it was not deleted for this worker's sake.
    ++view.gaps;
    if (state_->planner.followed() == hub) state_->planner.forget_deletions(runtime::now());
  }
  view.record = std::move(record);
  ++view.version;
  state_->around.work.notify();
}

void Engine::follow(std::size_t hub, std::optional<rules::Inputs::Tenure> tenure) {
  State& state = *state_;
  const std::string& record_name = name_of(state.around.hubs[hub].record);
  if (state.planner.followed() == hub && state.planner.owner().worker == record_name) return;
  for (HubView& view : state.around.hubs) {
    view.tenure.reset();
    ++view.version;
  }
  state.around.hubs[hub].tenure = tenure;
  std::exchange(state.hub_jobs, {}).request_stop();
  std::erase_if(state.targets, [](const auto& target) { return target.first.side == Side::hub; });
  state.targets_open.assign(state.around.rules.size(), false);
  // Rendered first, so that what changed while this hub stood by is not taken for a deletion seen on the followed hub.
  for (const auto& feed : state.feeds[hub]) feed->refresh(runtime::now());
  state.planner.follow(hub, state.hub_names[hub], record_name, runtime::now());
  ++state.around.hubs[hub].version;
  state.plan(runtime::now());
  state.around.work.notify();
}

void Engine::gate_moved() {
  state_->gate_moved.notify();
  state_->around.work.notify();
}

Task<> Engine::drain(Duration timeout) {
  gate_moved();
  const MonoTime deadline = runtime::now() + timeout;
  while (!std::ranges::all_of(state_->throttles, &Throttle::idle) && runtime::now() < deadline)
    co_await state_->around.work.wait({}, deadline - runtime::now());
}

const Json& Engine::record(std::size_t hub) const { return state_->around.hubs[hub].record; }
Planner& Engine::planner() { return state_->planner; }
const Kinds& Engine::kinds() const { return state_->kinds; }

}  // namespace hubtether::engine
