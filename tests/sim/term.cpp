// Calls the production code in the order that agent/daemon/term.cpp and agent/sync/{engine,feed}.cpp do.
#include "term.h"

#include "errand.h"
#include "hubtether/daemon/state.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/objects.h"
#include "hubtether/sync/steer.h"
#include "hubtether/sync/throttle.h"
#include "probe.h"

namespace hubtether::sim {
namespace {

using election::Phase;
using sync::Departure;
using sync::Freshness;

constexpr Duration drain_timeout = 1500ms, state_timeout = 5s, last_save_timeout = 1s;

Freshness after_interruption(bool routine, const Freshness& before) {
  return routine && before.current() ? Freshness{} : Freshness{Freshness::State::failed, "no answer"};
}

class WiredTerm final : public Term {
 public:
  WiredTerm(World& world, Judge& judge, Host& host, const kube::LeaseClock& lease, std::function<void()> ended)
      : world_(world),
        judge_(judge),
        lease_(lease),
        ended_(std::move(ended)),
        tasks_(world, host),
        last_tasks_(world, host),
        rules_{rules::mirror(rule_name, {"v1", "ConfigMap", "", "fleet", synced_namespace, false, world.setup.adopt})} {
    for (const HubId hub : both_hubs) settings_.hubs.push_back({hub_name(hub), endpoint_of(hub)});
    lease_moved();
    load_state();
  }

  void lease_moved() override {
    gate_.set_lease(world_.plant == Plant::lease ? Moment::max() : lease_.write_until());
    wake();
  }

  void reset_worker_connections() override {
    if (target_.watch) target_.watch->reset();
  }

  void end() override {
    if (std::exchange(ending_, true)) return;
    gate_.set_following(std::nullopt);
    if (planner_) planner_->run_timers(false, now());
    tasks_.after(throttle_.idle() ? 0s : drain_timeout, [this] { close(); });
    wake();
  }

  std::optional<HubId> following() const override { return gate_.is_open(now()) ? decision_.active : std::nullopt; }

  bool awaits_approval() const override {
    return planner_ && std::ranges::any_of(planner_->pruner().ledger().holds, [](const auto& hold) {
             return hold.second.reason == sync::Hold::Reason::mass;
           });
  }

  void approve_prunes() override {
    tasks_.after(0s, [this] {
      if (!planner_ || ending_) return;
      const std::size_t approved = planner_->approve_prunes(now());
      say("is told to approve prunes, and approves ", approved);
      shadow_->approved();
      state_changed();
    });
  }

 private:
  template <typename T>
  struct Watched {
    std::optional<Watch<T>> watch;
    Freshness freshness;
    Tick list_began = 0;
  };

  Moment now() const { return tasks_.now(); }
  template <typename... Parts>
  void say(const Parts&... parts) const {
    world_.timeline.say(lease_.identity(), parts...);
  }

  // The stored state.

  void load_state() {
    tasks_.request(
        worker_server, state_timeout,
        [&world = world_, &judge = judge_] { return std::pair(world.state, judge.stored); },
        [this](const auto& loaded) {
          if (ending_) return;
          loaded ? start(loaded->first, loaded->second) : tasks_.after(1s, [this] { load_state(); });
        });
  }

  void start(const Version<std::string>& stored, const Recollection& recollection) {
    auto state = stored.exists ? daemon::decode(stored.value) : daemon::State{};
    if (!state) throw Violation{Invariant::convergence, "the stored state " + state.error().message};
    state_ = std::move(*state);
    state_version_ = stored.serial;
    if (world_.plant == Plant::memory) state_.memory = {};

    const sync::Pruner::Settings prune{world_.plant == Plant::hold ? 0s : world_.setup.hold,
                                       world_.plant == Plant::mass_limit ? 100 : 50};
    planner_.emplace(rules_, both_hubs.size(), sync::Pruner(prune, 1, std::exchange(state_.ledger, {})),
                     agent_namespace, gate_);
    shadow_.emplace(judge_, recollection);
    errands_.emplace(Errand::Context{tasks_, judge_, *shadow_, lease_.identity(),
                                     [this](const sync::Job& job) { return is_permitted(job); },
                                     [this](const auto& job, const auto& result) { finish(job, result); }});
    gate_.set_state_stored(true);
    for (const HubId hub : both_hubs) {
      open_feed(hub);
      probes_[hub].emplace(tasks_, hub, gate_, *shadow_,
                           [this, hub](auto seen, Serial uid) { on_read(hub, std::move(seen), uid); });
    }
  }

  bool state_stored() const { return stored_revision_ == revision_; }

  void state_changed() {
    ++revision_;
    gate_.set_state_stored(false);
    wake();
  }

  // `done` gets the HTTP status, or 0.
  void save(Tasks& tasks, Duration timeout, const std::function<void(int)>& done) {
    if (!gate_.holds_lease(now())) return done(0);
    daemon::State whole = state_;
    whole.ledger = planner_->pruner().ledger();
    const auto store = [&world = world_, &judge = judge_, expected = state_version_, text = daemon::encode(whole),
                        recollection = shadow_->recollect()]() -> Serial {
      if (world.state.serial != expected) return 0;
      world.timeline.say("worker", "state: ", text);
      world.state = {world.timeline.serial(), 0, text, true};
      judge.stored = recollection;
      return world.state.serial;
    };
    tasks.request(worker_server, timeout, store,
                  [this, done, revision = revision_, progress = planner_->pruner().progress()](const auto& version) {
                    if (!version || *version == 0) return done(version ? 409 : 0);
                    std::tie(state_version_, stored_revision_, stored_progress_) =
                        std::tie(*version, revision, progress);
                    done(200);
                  });
  }

  void keep_state_stored() {
    // An agent that sees nothing to store is held to all that it has heard, just as if it had stored it.
    if (state_stored() && gate_.holds_lease(now()) && state_version_ == world_.state.serial) {
      judge_.stored = shadow_->recollect();
    }
    const bool progressed = planner_->pruner().progress() != stored_progress_ && now() >= progress_due_;
    if (saving_ || ending_ || (state_stored() && !progressed)) return;
    saving_ = true;
    progress_due_ = now() + 2s;
    save(tasks_, state_timeout, [this](int status) {
      if (status == 409) end();
      gate_.set_state_stored(state_stored());
      tasks_.after(status == 200 ? 0s : 1s, [this] {
        saving_ = false;
        wake();
      });
    });
  }

  void close() {
    tasks_.close();
    const bool unsaved = planner_ && (!state_stored() || !planner_->pruner().ledger().holds.empty());
    unsaved ? save(last_tasks_, last_save_timeout, [this](int) { ended_(); }) : ended_();
  }

  // The election.

  void on_read(HubId hub, election::Observation seen, Serial uid) {
    if (seen.answer == Probe::Answer::unreachable) {
      feeds_[hub].watch->reset();
    } else {
      gate_.record_read(hub, seen.started);
      const bool was_away = std::exchange(record_uids_[hub], uid) != uid;
      if (was_away && planner_->followed() == hub) planner_->forget_deletions(now());
    }
    observations_[hub] = election::succeed(observations_[hub], std::move(seen));
    if (!ending_) decide();
  }

  void decide() {
    const election::Decision before =
        std::exchange(decision_, election::decide(settings_, observations_, state_.memory));
    if (decision_.reason != before.reason) say(to_string(decision_.phase), ": ", decision_.reason);
    if (decision_.phase != before.phase && decision_.phase != Phase::Following) {
      world_.count(decision_.phase == Phase::Frozen ? Event::freeze : Event::search);
    }
    shadow_->chose(decision_.active);
    if (decision_.memory != state_.memory) {
      state_.memory = decision_.memory;
      state_changed();
    }
    if (decision_.recheck) probes_[*decision_.recheck]->read_after(gate_.tick());
    if (const auto hub = decision_.active; hub && hub != planner_->followed()) {
      planner_->follow(*hub, hub_name(*hub), "worker", now());
      plan();
    }
    sync::steer(decision_, observations_, *planner_, gate_, now());
    on_planned();
    wake();
  }

  // What the planner is shown.

  void open_feed(HubId hub) {
    Watched<Source>& feed = feeds_[hub];
    const auto set = [this, hub, &feed](Freshness freshness) {
      say("has ", freshness.current() ? "listed " : "lost its watch on ", hub_name(hub));
      feed.freshness = std::move(freshness);
      planner_->set_feed({hub}, feed.freshness, {}, now());
      wake();
    };
    Watch<Source>::Handler handler;
    handler.list_started = [this, &feed] { feed.list_began = gate_.tick(); };
    handler.listed = [this, hub](const auto& source) {
      shadow_->listed(hub, source);
      take(hub, source);
    };
    handler.list_finished = [this, hub, &feed, set](const auto& list) {
      shadow_->list_finished(hub, list);
      const Tick since = world_.plant == Plant::relist ? 0 : feed.list_began;
      planner_->withdraw_stale({hub}, since, [](const sync::Wanted&) { return Departure::missing; }, now());
      set({Freshness::State::current});
    };
    handler.changed = [this, hub](const auto& source) {
      say("hears from ", hub_name(hub), " of object ", source.key, source.exists ? ": " : " deleted: ", source.value);
      shadow_->changed(hub, source);
      take(hub, source);
      wake();
    };
    handler.interrupted = [this, hub, &feed, set](bool routine) {
      shadow_->interrupted(hub);
      set(after_interruption(routine, feed.freshness));
    };
    feed.watch.emplace(tasks_, hub, world_.hubs[hub].sources, std::move(handler));
  }

  void take(HubId hub, const Version<Source>& source) {
    rules::Desired desired = *rules_[0].each->render(to_object(source));
    if (source.exists) return planner_->offer({hub}, std::move(desired), now());
    const Departure how = source.value.relocating ? Departure::released : Departure::deleted;
    planner_->withdraw({hub}, desired.key, desired.source, how, now());
  }

  void open_target() {
    const rules::Source& where = rules_[0].targets[0];
    Watch<Copy>::Handler handler;
    handler.list_started = [this, &where] { target_.list_began = planner_->begin_list(where); };
    handler.listed = [this](const auto& copy) { planner_->observe(sync::Side::worker, to_object(copy), now()); };
    handler.list_finished = [this, &where](const auto&) {
      say("has listed the worker");
      target_.freshness = {Freshness::State::current};
      planner_->end_list(where, target_.list_began, now());
      wake();
    };
    handler.changed = [this](const auto& copy) {
      say("hears from the worker of object ", copy.key, copy.exists ? ": " : " deleted: ", copy.value);
      copy.exists ? planner_->observe(sync::Side::worker, to_object(copy), now())
                  : planner_->observe_deletion(sync::Side::worker, to_object(copy), now());
      wake();
    };
    handler.interrupted = [this, &where](bool routine) {
      say("has lost its watch on the worker");
      target_.freshness = after_interruption(routine, target_.freshness);
      planner_->set_target(where, true, target_.freshness, now());
      wake();
    };
    planner_->set_target(where, true, target_.freshness, now());
    target_.watch.emplace(tasks_, worker_server, world_.copies, std::move(handler));
  }

  // Planning and writing.

  void wake() { wake_at(now()); }

  void wake_at(Moment when) {
    if (!planner_ || when >= wake_at_) return;
    wake_at_ = when;
    tasks_.at(when, [this, when] {
      if (when != wake_at_) return;
      wake_at_ = Moment::max();
      dispatch();
    });
  }

  void plan() {
    const auto hub = planner_->followed();
    if (hub && !target_.watch && !feeds_[*hub].freshness.loading()) open_target();
    if (const auto next = planner_->advance(now())) wake_at(*next);
  }

  void on_planned() {
    const std::uint64_t decisions = planner_->pruner().decisions();
    if (std::exchange(ledger_decisions_, decisions) != decisions) state_changed();
  }

  void dispatch() {
    plan();
    on_planned();
    keep_state_stored();
    if (gate_.is_open(now()) && planner_->loaded(sync::Planner::Lists::current) && target_.freshness.current())
      shadow_->caught_up();
    while (gate_.is_open(now())) {
      auto job = planner_->next_job([this](sync::Lane lane) { return throttle_.has_room(lane.retry); });
      if (!job) break;
      throttle_.start(job->failures > 0);
      at_fence_.push_back(std::move(*job));
    }
    for (sync::Job& job : std::exchange(at_fence_, {})) pass_fence(std::move(job));
    if (ending_ && throttle_.idle()) close();
  }

  sync::Gate::Answer admit(const sync::Job& job) const {
    const auto answer = gate_.admit(job.ticket, now());
    return world_.plant == Plant::fence && answer == sync::Gate::Answer::needs_read ? sync::Gate::Answer::pass : answer;
  }

  bool is_permitted(const sync::Job& job) const {
    return admit(job) == sync::Gate::Answer::pass && planner_->still_wanted(job);
  }

  void pass_fence(sync::Job job) {
    switch (admit(job)) {
      case sync::Gate::Answer::pass:
        return std::make_shared<Errand>(*errands_, planner_->owner(), std::move(job))->run();
      case sync::Gate::Answer::shut:
        world_.count(Event::write_stopped_at_gate);
        return finish(job, {.outcome = fail("the gate is shut", Fault::stopped)});
      case sync::Gate::Answer::needs_read:
        probes_[job.ticket.hub]->read_after(job.ticket.received);
        at_fence_.push_back(std::move(job));
    }
  }

  void finish(const sync::Job& job, const sync::JobResult& result) {
    if (!result.outcome) say("does not write object ", job.key.name, ": ", result.outcome.error().message);
    planner_->finish(job, result, now());
    throttle_.finish(job.failures > 0, false);
    wake();
  }

  World& world_;
  Judge& judge_;
  const kube::LeaseClock& lease_;
  std::function<void()> ended_;
  Tasks tasks_, last_tasks_;
  bool ending_ = false;

  election::Settings settings_;
  const std::vector<rules::Rule> rules_;
  sync::Gate gate_{both_hubs.size()};
  std::vector<election::Observation> observations_{both_hubs.size()};
  std::array<Serial, 2> record_uids_{};
  election::Decision decision_;

  daemon::State state_;
  Serial state_version_ = 0;
  std::uint64_t revision_ = 0, stored_revision_ = 0, ledger_decisions_ = 0, stored_progress_ = 0;
  Moment progress_due_;
  bool saving_ = false;

  // These exist once the state is loaded.
  std::optional<sync::Planner> planner_;
  std::optional<Shadow> shadow_;
  std::optional<Errand::Context> errands_;
  std::array<std::optional<Probe>, 2> probes_;
  std::array<Watched<Source>, 2> feeds_;
  Watched<Copy> target_;

  std::vector<sync::Job> at_fence_;
  sync::Throttle throttle_{world_.setup.concurrency};
  Moment wake_at_ = Moment::max();
};

}  // namespace

std::unique_ptr<Term> Term::begin(World& world, Judge& judge, Host& host, const kube::LeaseClock& lease,
                                  std::function<void()> ended) {
  return std::make_unique<WiredTerm>(world, judge, host, lease, std::move(ended));
}

}  // namespace hubtether::sim
