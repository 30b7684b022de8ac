#include "hubtether/daemon/term.h"

#include "hubtether/core/log.h"
#include "hubtether/sync/steer.h"

namespace hubtether::daemon {
namespace {

// Together well under the five seconds in which a supervisor expects an answer to SIGTERM.
constexpr Duration drain_timeout = 1500ms, last_save_timeout = 1s;

const char* verb_of(const std::string& method) {
  return method == "DELETE" ? "delete" : method == "POST" ? "create" : "patch";
}

}  // namespace

Term::Term(config::Config config, kube::Client& worker, const kube::LeaseClock& lease, Counters& counters,
           std::function<void()> changed, net::Scope& parent)
    : config_(std::move(config)),
      settings_(config_.election_settings()),
      rules_(config_.build_rules()),
      worker_(worker),
      lease_(lease),
      counters_(counters),
      changed_(std::move(changed)),
      scope_(parent),
      gate_(config_.hubs.size()),
      events_(
          worker, config_.worker.ns, [this] { return gate_.holds_lease(Clock::now()); }, scope_),
      observations_(config_.hubs.size()),
      decision_(election::decide(settings_, observations_, {})),
      shown_(decision_),
      store_(worker, config_.worker.ns) {
  for (const config::Hub& hub : config_.hubs) {
    hubs_.emplace_back(hub, scope_);
    // A series that first appears at 1 hides that event from rate().
    for (const char* result : {"success", "failure"}) counters_.probes.try_emplace({hub.name, result});
  }
  lease_moved();
}

Task<> Term::run(Stop stop) {
  if (co_await load_state(stop)) {
    start_engine();
    scope_.spawn(keep_state_stored());
    scope_.spawn(store_.guard([this] { state_changed(); }, scope_.token()));
    // An approval that was waiting speaks of the stored holds, so it runs before any new one can be found.
    co_await requests_->catch_up(stop);
    start_probes();
    while (!stop.stop_requested() && !ending_) {
      co_await wake_.wait(
          stop, state_.pin ? std::min<Duration>(state_.pin->until - Instant::now(), 1min) : net::Signal::forever);
      if (state_.pin) decide();
    }
    ending_ = true;
    gate_.set_following(std::nullopt);
    engine_->planner().run_timers(false, Clock::now());
    co_await engine_->drain(drain_timeout);
  }
  co_await scope_.close();
  const bool timers_moved = engine_ && !engine_->planner().pruner().ledger().holds.empty();
  if ((timers_moved || !state_stored()) && gate_.holds_lease(Clock::now())) co_await save(last_save_timeout, {});
}

Task<bool> Term::load_state(Stop stop) {
  while (true) {
    auto loaded = co_await store_.load(stop);
    if (stop.stop_requested()) co_return false;
    if (loaded) {
      state_ = std::move(*loaded);
      load_error_.clear();
      co_return true;
    }
    if (std::exchange(load_error_, loaded.error().message) != loaded.error().message) {
      events_.warning("StateUnreadable", load_error_);
      changed_();
    }
    co_await net::sleep(1s, stop);
  }
}

void Term::start_engine() {
  std::vector<sync::Engine::Hub> hubs;
  hubs.reserve(hubs_.size());
  for (Hub& hub : hubs_) hubs.push_back({config_.hubs[hubs.size()].name, &hub.client});
  const sync::Engine::Settings settings{config_.worker.ns,
                                        {config_.prune.hold, config_.prune.max_percent},
                                        config_.worker.concurrency,
                                        hub_retry(config_.election)};
  sync::Engine::Callbacks callbacks{
      .read_record = [this](std::size_t hub, Tick after) { hubs_[hub].probe->read_after(after); },
      .planned = [this] { on_planned(); },
      .written = [this](const std::string& method) { ++counters_.writes[verb_of(method)]; }};
  engine_.emplace(rules_, settings, hubs, worker_, gate_, std::exchange(state_.ledger, {}), state_.kinds,
                  std::move(callbacks), scope_);
  progress_.emplace(rules_, engine_->planner(), hubs_.size(), events_, scope_);
  requests_.emplace(worker_, config_.worker.ns, state_.requests,
                    Requests::Callbacks{.execute = [this](const Request& request) { return execute(request); },
                                        .state_changed = [this] { state_changed(); },
                                        .state_stored = [this] { return state_stored(); },
                                        .permitted = [this] { return gate_.holds_lease(Clock::now()); }},
                    scope_);
  gate_.set_state_stored(true);
}

void Term::start_probes() {
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
    Probe::Callbacks callbacks{
        .read = [this, hub](Reading reading, Duration took) { on_read(hub, std::move(reading), took); },
        .watched = [this, hub](const election::Record& record) { track_relocation(hub, record); }};
    hubs_[hub].probe.emplace(config_, hub, hubs_[hub].client, gate_, std::move(callbacks), scope_);
  }
}

void Term::lease_moved() {
  gate_.set_lease(lease_.write_until());
  if (engine_) engine_->gate_moved();
}

void Term::close_spare_connections() {
  for (Hub& hub : hubs_) hub.client.http().close_spare_connections();
}

void Term::on_read(std::size_t hub, Reading reading, Duration took) {
  hubs_[hub].probe_time = took;
  ++counters_.probes[{config_.hubs[hub].name, reading.error ? "failure" : "success"}];
  if (!reading.error) {
    check_claim(hub, reading.object);
    gate_.record_read(hub, reading.observation.started);
    engine_->set_record(hub, std::move(reading.object));
  }
  observations_[hub] = election::succeed(observations_[hub], std::move(reading.observation));
  decide();
}

void Term::decide() {
  if (ending_) return;
  if (state_.pin && (state_.pin->until <= Instant::now() || !config_.find_hub(state_.pin->hub))) {
    log::info("the pin on " + state_.pin->hub + " has ended");
    state_.pin.reset();
    state_changed();
  }
  decision_ = election::decide(settings_, observations_, state_.memory, state_.pin ? state_.pin->hub : "");
  if (decision_.memory != state_.memory) {
    state_.memory = decision_.memory;
    state_changed();
  }
  const bool frozen = decision_.phase == election::Phase::Frozen;
  if (decision_.active && frozen != state_.frozen_since.has_value()) {
    state_.frozen_since = frozen ? std::optional(Instant::now()) : std::nullopt;
    state_changed();
  }
  if (decision_.recheck) hubs_[*decision_.recheck].probe->read_after(gate_.tick());
  if (decision_.active) serve(*decision_.active);
  sync::steer(decision_, observations_, engine_->planner(), gate_, Clock::now());
  progress_->set_following(decision_.phase == election::Phase::Following);
  on_planned();
  engine_->gate_moved();
  requests_->wake();
  show();
}

void Term::serve(std::size_t hub) {
  const std::string& name = config_.hubs[hub].name;
  if (!state_.serving || state_.serving->hub != name) {
    if (state_.serving) {
      state_.switches.push_back({Instant::now(), state_.serving->hub, name, decision_.reason});
      if (state_.switches.size() > State::max_switches) state_.switches.pop_front();
      unannounced_.push_back(state_.switches.back());
      switched_at_ = Clock::now();
    }
    state_.serving = {name, {Instant::now(), state_.serving.has_value()}};
    state_changed();
  }
  engine_->follow(hub, state_.serving->tenure);
}

void Term::on_planned() {
  const sync::Planner& planner = engine_->planner();
  if (planner.pruner().decisions() != ledger_decisions_ || engine_->kinds() != state_.kinds) {
    ledger_decisions_ = planner.pruner().decisions();
    state_.kinds = engine_->kinds();
    state_changed();
  }
  if (planner.pruner().progress() != stored_progress_) unsaved_.notify();
  progress_->planned();
  if (!gate_.is_open(Clock::now()) || !planner.idle() || !planner.loaded(sync::Planner::Lists::current_or_not_served))
    return;
  if (switched_at_) counters_.switch_seconds = to_seconds(Clock::now() - *std::exchange(switched_at_, std::nullopt));
  if (!std::exchange(synced_, true)) changed_();
}

// Nothing more is written until this change is stored.
void Term::state_changed() {
  ++revision_;
  gate_.set_state_stored(false);
  unsaved_.notify();
  wake_.notify();
}

Task<Result<>> Term::save(Duration timeout, Stop stop) {
  const std::uint64_t revision = revision_, progress = engine_->planner().pruner().progress();
  State whole = state_;
  whole.ledger = engine_->planner().pruner().ledger();
  const auto saved =
      co_await store_.save(encode(whole), [this] { return gate_.holds_lease(Clock::now()); }, timeout, stop);
  if (saved) std::tie(stored_revision_, stored_progress_) = std::pair(revision, progress);
  co_return saved;
}

Task<> Term::keep_state_stored() {
  const Stop stop = scope_.token();
  for (int failures = 0; !stop.stop_requested() && !ending_;) {
    if (state_stored() && engine_->planner().pruner().progress() == stored_progress_) {
      co_await unsaved_.wait(stop);
      continue;
    }
    // Progress alone can wait: losing it only makes a hold longer.
    for (const Moment until = Clock::now() + 1s; state_stored() && Clock::now() < until && !stop.stop_requested();) {
      co_await unsaved_.wait(stop, until - Clock::now());
    }
    const auto saved = co_await save(5s, stop);
    if (stop.stop_requested()) break;
    if (!saved && saved.error().status == 409) {
      log::warn("the stored state was changed by someone else; starting again from what is stored");
      ending_ = true;
      wake_.notify();
    }
    failures = saved ? 0 : failures + 1;
    save_error_ = failures > 1 ? saved.error().message : "";
    gate_.set_state_stored(state_stored());
    engine_->gate_moved();
    requests_->wake();
    show();
    if (!saved) co_await net::sleep(backoff(failures, 25ms, 2s), stop);
  }
}

}  // namespace hubtether::daemon
