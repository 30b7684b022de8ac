#include "hubtether/daemon/leader_session.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"
#include "hubtether/core/planted.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::daemon {
namespace {

using election::Phase;
using holds::Activity;

// With the last write of the state, well under the five seconds in which a supervisor expects an answer to SIGTERM.
constexpr Duration drain_timeout = 1500ms;

const char* verb_of(const std::string& method) {
  return method == "DELETE" ? "delete" : method == "POST" ? "create" : "patch";
}

// Of the pin or the pause. The wall clock may be set meanwhile, so it is read again each minute.
Duration until_next_end(const state::State& state) {
  Duration wait = state.pin || state.paused_until ? 1min : Signal::forever;
  if (state.pin) wait = std::min(wait, state.pin->until - runtime::wall_time());
  if (state.paused_until) wait = std::min(wait, *state.paused_until - runtime::wall_time());
  return wait;
}

std::vector<election::Observation> observations_of(const std::vector<LeaderSession::Hub>& hubs) {
  std::vector<election::Observation> observations;
  observations.reserve(hubs.size());
  for (const LeaderSession::Hub& hub : hubs) observations.push_back(hub.latest.observation);
  return observations;
}

}  // namespace

LeaderSession::LeaderSession(config::Config config, std::vector<Hub> hubs, kube::Client& worker,
                             const kube::Lease& lease, Counters& counters, Callbacks callbacks, Scope& parent)
    : config_(std::move(config)),
      rules_(config_.build_rules()),
      hubs_(std::move(hubs)),
      worker_(worker),
      counters_(counters),
      changed_(std::move(callbacks.changed)),
      answered_(std::move(callbacks.answered)),
      apps_changed_(std::move(callbacks.apps_changed)),
      scope_(parent),
      gate_(hubs_.size()),
      events_(
          worker, config_.worker.ns, lease, [this] { return holds_lease(); }, scope_),
      elector_(config_.election_settings(), observations_of(hubs_), config_.paused),
      announcer_(elector_.settings(), elector_.decision(), events_, counters),
      keeper_(worker, config_.worker.ns, gate_,
              {.fill = [this](state::State& state) { recorder_->fill(state); },
               .attempted = [this] { on_store_attempted(); }},
              scope_),
      key_keeper_(
          worker, config_.worker.ns,
          [this] {
            key_changed_ = true;
            wake_.notify();
          },
          scope_) {
  for (const config::Hub& hub : config_.hubs) diagnostics_.emplace_back(hub.name, counters);
}

Task<> LeaderSession::run(Stop stop) {
  if (co_await load_state(stop)) {
    start_engine();
    // An approval that was waiting speaks of the stored holds, so it runs before any new one can be found.
    co_await requests_->catch_up(stop);
    start_monitors();
    while (!stop.stop_requested() && !keeper_.overwritten() && !key_changed_) {
      decide();
      co_await wake_.wait(stop, until_next_end(keeper_.state()));
    }
    ending_ = true;
    gate_.set_following(std::nullopt);
    engine_->planner().set_activity(Activity::stopped, runtime::now());
    co_await engine_->drain(drain_timeout);
  }
  co_await scope_.close();
  if (holds_lease()) co_await keeper_.flush();
  if (holds_lease() && sources_) co_await sources_->flush();
}

Task<bool> LeaderSession::load_state(Stop stop) {
  co_await key_keeper_.load(stop);
  while (!stop.stop_requested()) {
    const auto loaded = co_await keeper_.load(stop);
    if (loaded) {
      load_error_.clear();
      state::adopt_hub_names(keeper_.state(), elector_.settings());
      co_return true;
    }
    if (!stop.stop_requested() && load_error_ != loaded.error().message) {
      load_error_ = loaded.error().message;
      events_.warning("StateUnreadable", load_error_);
      changed_();
    }
    co_await runtime::sleep(1s, stop);
  }
  co_return false;
}

void LeaderSession::start_engine() {
  state::State& state = keeper_.state();
  std::vector<kube::Client*> hubs;
  hubs.reserve(hubs_.size());
  for (const Hub& hub : hubs_) hubs.push_back(hub.client.get());
  const engine::Engine::Settings settings{
      {.agent = config_.worker.ns, .key = apply::HashKey(key_keeper_.key()), .key_error = key_keeper_.error()},
      {{config_.prune.hold, config_.rollback_hold}, config_.prune.max_percent},
      config_.worker.concurrency,
      hub::first_retry(config_.election.poll_interval)};
  const auto restored = [this](std::size_t hub) {
    const std::string what = " seems restored from a backup, so it takes no object back until it has caught up on it";
    events_.warning("HubRestored", config_.hubs[hub].name + what);
  };
  engine::Engine::Callbacks callbacks{
      .read_record = [this](std::size_t hub, Sequence after) { monitors_[hub].read_after(after); },
      .planned = [this] { on_planned(); },
      .restored = restored,
      .rendered = [this] { ++counters_.renderings; },
      .written = [this](const std::string& method) { ++counters_.writes[verb_of(method)]; }};
  rules_.push_back(table::leftovers_rule(rules_, state.places, state.kinds, {config_.worker.ns}));
  plan::Planner::Memory memory{std::exchange(state.ledger, {}), holds::JobRuns(state.job_runs),
                               std::exchange(state.guard, {})};
  engine_.emplace(rules_, settings, hubs, worker_, gate_, std::move(memory), state.kinds, std::move(callbacks), scope_);
  if (hubs_.size() > 1 && std::ranges::any_of(rules_, &rules::Rule::keeps_sources))
    sources_.emplace(*engine_, state::KeptStore(worker_, config_.worker.ns, [this] { return holds_lease(); }), scope_);
  start_requests();
  recorder_.emplace(*engine_, keeper_, [this](const std::string& id, const state::HoldListing& listing) {
    if (remote_) remote_->set_holds(id, listing);
  });
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
    if (state.serving && state.serving->hub == config_.hubs[hub].name)
      engine_->informers().set_high_waters(hub, state.serving->high_waters);
  }
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) engine_->set_record(hub, std::move(hubs_[hub].latest.object), 0);

  progress_.emplace(
      engine_->planner(), hubs_.size(), events_,
      [this](bool has_leftovers) { recorder_->check_listing(has_leftovers); }, scope_);
}

void LeaderSession::start_requests() {
  state::State& state = keeper_.state();
  const auto execute = std::bind_front(&LeaderSession::execute, this);
  const auto concluded = [this](const std::string& name, const RequestOutcome& outcome) {
    events_.at_once(outcome.executed, outcome.executed ? outcome.reason : "RequestRefused",
                    "request " + name + ": " + outcome.message);
  };
  requests_.emplace(worker_, config_.worker.ns, state.requests,
                    Requests::Callbacks{.execute = execute,
                                        .concluded = concluded,
                                        .state_changed = [this] { keeper_.store_before_writing(); },
                                        .state_stored = [this] { return keeper_.stored(); },
                                        .permitted = [this] { return holds_lease(); }},
                    scope_);
  if (!config_.report) return;
  const auto decide_again = [this] {
    if (!monitors_.empty()) decide();
  };
  const auto answered = [this, concluded, decide_again](const std::string& id, const RequestOutcome& outcome) {
    concluded(id, outcome);
    keeper_.store_before_writing();
    decide_again();
  };
  const auto read_record = [this](std::size_t hub) {
    const Sequence now = gate_.next_sequence();
    monitors_[hub].read_after(now);
    return now;
  };
  remote_.emplace(config_, elector_, state, *engine_,
                  RemoteControl::Callbacks{.requests = {execute, answered, read_record},
                                           .has_archive = [this] { return !sources_ || sources_->has_loaded(); },
                                           .inbox_changed = decide_again},
                  scope_);
}

void LeaderSession::start_monitors() {
  first_asked_at_ = runtime::now();
  const hub::HubMonitor::Settings settings{config_.record.query(), config_.election.poll_interval,
                                           config_.election.timeout};
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
    hub::HubMonitor::Callbacks callbacks{
        .next_sequence = [this] { return gate_.next_sequence(); },
        .read = [this, hub](hub::Reading reading, Duration took) { on_read(hub, std::move(reading), took); },
        .watched =
            [this, hub](const election::Record& record) {
              const auto& serving = keeper_.state().serving;
              const bool in_use = serving && serving->hub == config_.hubs[hub].name;
              diagnostics_[hub].relocations().note_version(record, in_use, runtime::now());
            },
        .outdated = [this, hub] { gate_.record_changed(hub); }};
    monitors_.emplace_back(settings, *hubs_[hub].client, std::move(callbacks), scope_);
  }
}

void LeaderSession::set_lease(MonoTime write_until) {
  gate_.set_lease(is_planted(Plant::lease) ? MonoTime::max() : write_until);
  if (engine_) engine_->gate_moved();
}

void LeaderSession::close_spare_connections() {
  for (const Hub& hub : hubs_) hub.client->transport().close_spare_connections();
}

void LeaderSession::on_read(std::size_t hub, hub::Reading reading, Duration took) {
  std::vector<std::string> authorities;
  authorities.reserve(hubs_.size());
  for (const Hub& each : hubs_) authorities.push_back(each.client->credentials().current().tls.ca.value_or(""));
  diagnostics_[hub].note_read(reading, took, elector_.settings(), authorities);
  if (!reading.error) {
    gate_.record_read(hub, reading.observation.started);
    engine_->set_record(hub, std::move(reading.object), reading.observation.started);
  }
  elector_.observe(hub, std::move(reading.observation));
  decide();
}

void LeaderSession::decide() {
  if (ending_) return;
  const Elector::Effects effects = elector_.decide(keeper_.state(), runtime::wall_time());
  if (effects.changed) keeper_.store_before_writing();
  if (effects.redated) keeper_.store_soon();
  if (effects.pin_ended) events_.normal("PinEnded", "the pin on " + effects.pin_ended->hub + " has ended");
  if (effects.pause_ended) events_.normal("PauseEnded", "the pause has ended");
  if (effects.switched) {
    announcer_.switched(*effects.switched);
    progress_->switch_started();
  }
  if (effects.new_claim && !effects.switched) engine_->planner().new_claim(runtime::now());
  apply_decision();
  on_planned();
  engine_->gate_moved();
  requests_->wake();
  if (remote_) remote_->wake();
  announce();
}

void LeaderSession::apply_decision() {
  using Answer = election::Observation::Answer;
  const election::Decision& decision = elector_.decision();
  const bool following = decision.phase == Phase::Following;
  plan::Planner& planner = engine_->planner();
  if (decision.recheck) monitors_[*decision.recheck].read_after(gate_.next_sequence());
  if (const auto& serving = keeper_.state().serving; decision.active)
    engine_->follow(*decision.active, serving->hub, serving->term);
  const bool may_write = following && !(remote_ && remote_->may_be_paused(*decision.active));
  gate_.set_following(may_write ? decision.active : std::nullopt);
  progress_->set_following(following);
  planner.set_activity(!following        ? Activity::stopped
                       : decision.pinned ? Activity::pinned
                                         : Activity::following,
                       runtime::now());

  // An unreachable hub keeps the deletions that it has already shown. One that answers and is not chosen loses them.
  const auto followed = planner.objects().followed();
  const Answer answer = followed ? elector_.observation(*followed).answer : Answer::none_yet;
  if (decision.active || answer == Answer::record || answer == Answer::gone) {
    planner.objects().believe_deletions(decision.active.has_value());
  }
}

void LeaderSession::on_planned() {
  plan::Planner& planner = engine_->planner();
  recorder_->planned();
  if (const auto lapsed = planner.take_lapsed(); !lapsed.empty()) {
    events_.warning("HoldLapsed", fmt::format("rollback.hold has passed, so the hub takes back {} held, such as {}",
                                              lapsed.size(), lapsed.front()));
  }
  progress_->planned();
  if (sources_) sources_->planned();
  if (planner.revision() != planned_revision_ && !planner.view().guard.revisions().apps().empty()) apps_changed_();
  planned_revision_ = planner.revision();
  if (!gate_.is_open(runtime::now()) || !planner.idle() ||
      !is_loaded(planner.view(), table::Lists::whole_or_not_served))
    return;
  if (const auto took = progress_->switch_finished()) counters_.switch_seconds = to_seconds(*took);
  if (progress_->pass_finished()) changed_();
}

void LeaderSession::on_store_attempted() {
  if (keeper_.overwritten()) wake_.notify();
  if (remote_ && keeper_.stored() && remote_->note_stored()) answered_();
  engine_->gate_moved();
  requests_->wake();
  announce();
}

std::optional<RequestOutcome> LeaderSession::execute(const Request& request) {
  if (ending_) return std::nullopt;
  auto outcome = carry_out(
      request, {config_, elector_, keeper_.state(), engine_->planner(), runtime::now(), runtime::wall_time()});
  if (outcome && outcome->executed) {
    keeper_.store_before_writing();
    if (!monitors_.empty()) decide();
    wake_.notify();
  }
  return outcome;
}

void LeaderSession::announce() {
  if (!keeper_.stored() && keeper_.error().empty()) return;
  const election::Decision& decision = elector_.decision();
  if (keeper_.stored() ? announcer_.show_stored(decision) : announcer_.show_unstored(decision, keeper_.error())) {
    changed_();
  }
}

std::optional<Footing> LeaderSession::footing() {
  if (monitors_.empty() || elector_.decision().starting) return std::nullopt;
  const state::State& state = keeper_.state();
  Footing footing{.settings = elector_.settings(), .memory = state.memory, .pin = state.pin ? state.pin->hub : ""};
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) footing.observations.push_back(elector_.observation(hub));
  return footing;
}

hub::Reading LeaderSession::latest_reading(std::size_t hub) const {
  return {elector_.observation(hub), engine_ ? engine_->record(hub) : hubs_[hub].latest.object};
}

Status LeaderSession::status() {
  const election::Decision& shown = announcer_.shown();
  const state::State& state = keeper_.state();
  Status status{.phase = shown.phase,
                .reason = load_error_.empty() ? shown.reason : load_error_,
                .synced = progress_ && progress_->synced(),
                .split_brain = shown.split_brain,
                .pin = state.pin,
                .paused = config_.paused || state.paused_until,
                .paused_until = config_.paused ? std::nullopt : state.paused_until,
                .frozen_since = shown.phase == Phase::Frozen ? state.frozen_since : std::nullopt,
                .state_error = load_error_,
                .switches = {state.switches.begin(), state.switches.end()},
                .newest_claim = state.memory.newest_claim(),
                .elected = state.memory.followed ? state.memory.followed->hub : ""};
  if (shown.active) status.active = config_.hubs[*shown.active].name;
  for (std::size_t index = 0; index < hubs_.size(); ++index) {
    const kube::Credentials& credentials = hubs_[index].client->credentials();
    HubStatus& hub = status.hubs.emplace_back(diagnostics_[index].status(credentials));
    hub.judgement = shown.hubs[index];
    if (config_.updates) hub.generation = rbac::generation_of_token(config_, credentials.current().token);
    hub.credential = status_of(credentials, config_.hubs[index].renew);
    if (!progress_) continue;
    hub.forecast = progress_->forecast(index);
    const auto unreadable = report::why_unreadable(engine_->planner().view(), index);
    hub.sources_readable = !unreadable;
    hub.sources_error = unreadable.value_or("");
  }
  if (!progress_) return status;
  if (remote_) remote_->fill(status);
  if (sources_) status.kept = sources_->status();
  std::vector<RuleStatus> statuses = progress_->rule_statuses();
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (rules_[rule].takes_leftovers) {
      status.leftovers = statuses[rule].report.count(plan::State::held);
    } else if (rules_[rule].syncs_objects) {
      status.rules.push_back(std::move(statuses[rule]));
    } else {
      status.publish = std::move(statuses[rule]);
    }
  }
  return status;
}

}  // namespace hubtether::daemon
