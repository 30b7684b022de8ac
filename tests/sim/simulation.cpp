// The story of one run: a storm of changes and faults, the end of each of them, and then the demand for convergence.
#include "simulation.h"

#include "agent.h"

namespace hubtether::sim {
namespace {

constexpr int storm_steps = 32;
constexpr Duration longest_fault = 25s;  // more than the Lease lasts
constexpr Duration inspection_interval = 3s, time_to_converge = 2min;
constexpr int max_events = 200'000;  // a run takes a few thousand

class Run {
 public:
  Run(std::uint64_t seed, Plant plant, std::ostream* trace) : world_(seed, plant, trace) {}

  Outcome play() {
    Outcome outcome;
    try {
      open();
      for (int events = 0; !converged_; ++events) {
        if (events == max_events) throw Violation{Invariant::convergence, "the agents never come to rest"};
        timeline_.step();
      }
    } catch (const Violation& violation) {
      outcome.violation = violation;
    }
    outcome.tally = world_.tally;
    return outcome;
  }

 private:
  using Step = void (Run::*)();

  struct Node {
    Host host;
    std::optional<Agent> agent;
  };

  void open() {
    const Setup& setup = world_.setup;
    say(setup.objects, " objects, ", setup.agents, " agents, hold ", setup.hold / 1s, " s, concurrency ",
        setup.concurrency, setup.adopt ? ", adopt" : "");
    for (Duration& skew : skews_) skew = random_.one_in(2) ? 0s : random_.between(-2min, 2min);
    active_ = random_.below(2);
    record(active_).put({.claim = setup.claims ? std::optional(Claim{active_, date_on(active_) - 60}) : std::nullopt});
    if (setup.claims) record(other(active_)).put(*record(active_).find());
    for (std::size_t key = 0; key < setup.objects; ++key) {
      sources(active_).put({++contents_}, key);
      if (!random_.one_in(4)) mirror(key);
    }
    world_.lease.put({});
    for (Node& node : nodes_) start(node);
    choose_steps();
    timeline_.after(random_.up_to(2s), [this] { storm(storm_steps); });
  }

  // Each run leaves out half of the kinds of fault, so that the others come often enough to collide.
  void choose_steps() {
    steps_ = {&Run::edit_active};
    for (const Step step :
         {&Run::edit_standby, &Run::wipe, &Run::relocate_object, &Run::drift, &Run::approve, &Run::pause_sync,
          &Run::relocate, &Run::cut_server, &Run::cut_active, &Run::cut_node, &Run::slow_down, &Run::hold_back_watch,
          &Run::compact, &Run::crash, &Run::terminate, &Run::stall}) {
      if (random_.one_in(2)) steps_.push_back(step);
    }
    if (!world_.setup.claims) return steps_.push_back(&Run::relocate);
    steps_.insert(steps_.end(), {&Run::fail_over, &Run::fail_over});
    if (random_.one_in(2)) steps_.push_back(&Run::drop_claim);
  }

  void storm(int steps_left) {
    (this->*steps_[random_.below(steps_.size())])();
    timeline_.after(random_.up_to(8s), [this, steps_left] { steps_left > 1 ? storm(steps_left - 1) : heal(); });
  }

  // The rest of a change, or the end of a fault. Healing waits for these.
  void later(Duration most, std::function<void()> action) {
    ++unfinished_;
    timeline_.after(random_.up_to(most), [this, action = std::move(action)] {
      --unfinished_;
      action();
    });
  }

  MonoTime fault_ends() {
    const MonoTime end = timeline_.now() + (random_.one_in(2) ? random_.between(0s, longest_fault) : random_.up_to(5s));
    calm_at_ = std::max(calm_at_, end);
    return end;
  }

  // Objects.

  void edit(HubId hub) {
    const std::size_t key = any_key();
    const Source* before = sources(hub).find(key);
    if (random_.one_in(3)) {
      sources(hub).erase(key);
    } else {
      sources(hub).put({++contents_, before != nullptr && before->relocating}, key);
    }
    if (hub == active_) later(10s, [this, key] { mirror(key); });
  }
  void edit_active() { edit(active_); }
  void edit_standby() { edit(other(active_)); }

  // What the fence is for: a change on the heels of a freeze or a concession.
  void edit_at_once(HubId hub) {
    later(5ms, [this, hub] { edit(hub); });
  }

  void mirror(std::size_t key) {
    const Record* standby = record(other(active_)).find();
    if (standby == nullptr || !standby->names(active_)) return;
    const Source* source = sources(active_).find(key);
    source != nullptr ? sources(other(active_)).put({source->content}, key) : sources(other(active_)).erase(key);
  }

  void wipe() {
    const HubId hub = random_.below(2);
    for (std::size_t key = random_.below(2); key < world_.setup.objects; ++key) {
      later(500ms, [this, hub, key] { sources(hub).erase(key); });
    }
  }

  void relocate_object() {
    const auto mark = [this, hub = active_, key = any_key()](bool relocating) {
      const Source* source = sources(hub).find(key);
      if (source == nullptr) return;
      if (!relocating && random_.one_in(2)) return sources(hub).erase(key);
      sources(hub).put({source->content, relocating}, key);
    };
    mark(true);
    later(10s, [mark] { mark(false); });
  }

  // Someone else edits or deletes an object on the worker, or makes one, perhaps with the agent's marks copied.
  void drift() {
    const std::size_t key = any_key();
    const Copy* copy = world_.copies.find(key);
    if (copy != nullptr && random_.one_in(2)) return world_.copies.put({copy->uid, 0, copy->owned, copy->digest}, key);
    const std::string digest = copy != nullptr && random_.one_in(2) ? copy->digest : "";
    world_.copies.erase(key);
    if (random_.one_in(3)) world_.copies.put({.uid = timeline_.serial(), .digest = digest}, key);
  }

  void approve() {
    if (Term* term = leader().agent->term()) term->approve_prunes();
  }

  // Records.

  template <typename Change>
  void amend(HubId hub, Change change) {
    if (record(hub).find() == nullptr) return;
    Record amended = *record(hub).find();
    change(amended);
    record(hub).put(amended);
  }
  void set_claim(HubId hub, std::optional<Claim> claim) {
    amend(hub, [&](Record& amended) { amended.claim = claim; });
  }
  void set_stage(HubId hub, Stage stage) {
    amend(hub, [&](Record& amended) { amended.relocation = stage; });
  }

  void promote(HubId hub) {
    active_ = hub;
    set_claim(hub, Claim{hub, date_on(hub)});
  }

  // The old hub may be cut off first, and it may never concede, which is a split brain.
  void fail_over() {
    const HubId from = active_, to = other(from);
    if (relocating_ || !is_live(to)) return;
    if (random_.one_in(2)) cut(from, nullptr);
    promote(to);
    if (random_.one_in(2)) return;
    later(15s, [this, from, to] {
      if (active_ != to || !is_live(to) || !record(to).find()->names(to)) return;
      set_claim(from, record(to).find()->claim);
      edit_at_once(from);
    });
  }

  void drop_claim() {
    const HubId hub = random_.below(2);
    if (!is_live(hub) || !record(hub).find()->claim) return;
    later(30s, [this, hub, claim = record(hub).find()->claim] {
      if (is_live(hub) && !record(hub).find()->claim) set_claim(hub, claim);
    });
    set_claim(hub, std::nullopt);
  }

  void pause_sync() {
    amend(active_, [](Record& amended) { amended.paused = true; });
    edit_at_once(active_);
    later(longest_fault, [this, hub = active_] { amend(hub, [](Record& amended) { amended.paused = false; }); });
  }

  // As Hive does it. Each step may follow the last within a millisecond, or after seconds.
  void relocate() {
    if (std::exchange(relocating_, true)) return;
    const HubId from = active_, to = other(from);
    set_stage(from, Stage::outgoing);
    edit_at_once(from);
    if (random_.one_in(4)) return abort_relocation(from);
    later(5s, [this, from, to] {
      for (std::size_t key = 0; key < world_.setup.objects; ++key) {
        const Source* source = sources(from).find(key);
        if (source != nullptr && !random_.one_in(8)) sources(to).put({source->content}, key);
      }
      record(to).put({record(from).find()->claim, Stage::incoming});
      if (!random_.one_in(4)) return later(5s, [this, from] { complete_relocation(from); });
      later(5s, [this, from, to] {
        record(to).erase();
        abort_relocation(from);
      });
    });
  }

  void abort_relocation(HubId from) {
    later(10s, [this, from] {
      set_stage(from, Stage::none);
      relocating_ = false;
    });
  }

  // An operator takes back a move that was complete. With claims, the new hub stays as a standby.
  void roll_back_relocation(HubId from) {
    later(5s, [this, from] {
      world_.setup.claims ? set_stage(other(from), Stage::none) : record(other(from)).erase();
      abort_relocation(from);
    });
  }

  void complete_relocation(HubId from) {
    set_stage(from, Stage::complete);
    if (random_.one_in(4)) return roll_back_relocation(from);
    active_ = other(from);
    later(5s, [this, from] {
      set_stage(active_, Stage::none);
      if (world_.setup.claims && random_.one_in(2)) promote(active_);
      later(5s, [this, from] {
        // The old hub's namespace is torn down, with the record first or last.
        if (random_.one_in(2)) record(from).erase();
        for (std::size_t key = 0; key < world_.setup.objects; ++key) sources(from).erase(key);
        if (random_.one_in(2)) record(from).erase();
        relocating_ = false;
      });
    });
  }

  // The network.

  void cut(ServerId server, Node* only) {
    const Link broken{.cut_until = fault_ends(), .refuses = random_.one_in(2)};
    say(server_name(server), broken.refuses ? " refuses " : " hangs for ",
        only != nullptr ? only->agent->name() : "all", " for ", seconds_to(broken.cut_until), " s");
    for (Node& node : nodes_) {
      if (only == nullptr || only == &node) node.host.links.at(server) = broken;
    }
  }
  void cut_server() { cut(random_.below(3), nullptr); }
  void cut_active() { cut(active_, nullptr); }
  void cut_node() { cut(random_.below(3), &leader()); }

  void slow_down() {
    const ServerId server = random_.below(3);
    const MonoTime until = fault_ends();
    say(server_name(server), " is slow for ", seconds_to(until), " s");
    for (Node& node : nodes_) node.host.links.at(server).slow_until = until;
  }

  template <typename Action>
  void on_any_collection(Action action) {
    const HubId hub = random_.one_in(4) ? other(active_) : active_;
    if (random_.one_in(8)) return action(world_.lease);
    if (random_.one_in(3)) return action(world_.copies);
    random_.one_in(2) ? action(record(hub)) : action(sources(hub));
  }
  void hold_back_watch() {
    on_any_collection([this](auto& collection) { collection.hold_back_watches(fault_ends() - timeline_.now()); });
  }
  void compact() {
    on_any_collection([](auto& collection) { collection.compact(); });
  }

  // Processes.

  void start(Node& node) {
    node.host.paused_until = {};
    node.agent.emplace(world_, judge_, node.host, "agent-" + std::to_string(++processes_));
  }

  void crash() {
    Node& node = leader();
    say(node.agent->name(), " is killed");
    start(node);
  }

  // Its supervisor starts another, and kills this one if it is still there.
  void terminate() {
    Node& node = leader();
    say(node.agent->name(), " gets SIGTERM");
    node.agent->stop();
    later(10s, [this, &node] { start(node); });
  }

  void stall() {
    Node& node = leader();
    node.host.paused_until = fault_ends();
    say(node.agent->name(), " is paused for ", seconds_to(node.host.paused_until), " s");
  }

  // The end.

  // The operator mends no more than the design asks of them: a split brain stays, and the newer claim must win it.
  void heal() {
    if (unfinished_ > 0 || timeline_.now() < calm_at_) return timeline_.after(500ms, [this] { heal(); });
    say("every fault has ended");
    if (world_.setup.claims) {
      const HubId standby = other(active_);
      if (!claims_itself(active_)) promote(active_);
      const Claim claim = *record(active_).find()->claim;
      if (!claims_itself(standby)) set_claim(standby, claim);
      if (claims_itself(standby) && record(standby).find()->claim->beats(claim)) active_ = standby;
    }
    inspect(timeline_.now() + time_to_converge, std::nullopt);
  }

  // The worker must be right at two inspections in a row, with no write between them.
  void inspect(MonoTime deadline, std::optional<std::uint64_t> writes_when_right) {
    Term* term = leader_by_lease() != nullptr ? leader_by_lease()->agent->term() : nullptr;
    if (term != nullptr && term->awaits_approval()) term->approve_prunes();
    const bool follows = term != nullptr && term->following() == active_;
    const std::string wrong =
        follows ? judge_.difference_from(active_) : sentence("no agent follows ", hub_name(active_));
    const std::uint64_t writes = world_.tally.at(static_cast<std::size_t>(Event::write));
    converged_ = wrong.empty() && writes == writes_when_right;
    if (!converged_ && timeline_.now() > deadline) {
      throw Violation{Invariant::convergence, wrong.empty() ? "the writes never end" : wrong};
    }
    timeline_.after(inspection_interval, [this, deadline, right = wrong.empty(), writes] {
      inspect(deadline, right ? std::optional(writes) : std::nullopt);
    });
  }

  // Small things.

  Collection<Record>& record(HubId hub) { return world_.hubs[hub].record; }
  Collection<Source>& sources(HubId hub) { return world_.hubs[hub].sources; }
  bool is_live(HubId hub) { return record(hub).find() != nullptr && !record(hub).find()->complete(); }
  bool claims_itself(HubId hub) { return is_live(hub) && record(hub).find()->names(hub); }
  std::size_t any_key() { return random_.below(world_.setup.objects); }
  std::int64_t date_on(HubId hub) const { return (timeline_.now() + skews_[hub]).time_since_epoch() / 1s; }
  double seconds_to(MonoTime when) const { return to_seconds(when - timeline_.now()); }
  static const char* server_name(ServerId server) { return server == worker_server ? "the worker" : hub_name(server); }

  Node* leader_by_lease() {
    const auto holds = [&](const Node& node) { return node.agent->name() == world_.lease.find()->holder; };
    const auto found = std::ranges::find_if(nodes_, holds);
    return found != nodes_.end() ? &*found : nullptr;
  }

  // Mostly; a fault in any other agent changes little.
  Node& leader() {
    return leader_by_lease() != nullptr && !random_.one_in(8) ? *leader_by_lease()
                                                              : nodes_[random_.below(nodes_.size())];
  }

  template <typename... Parts>
  void say(const Parts&... parts) const {
    timeline_.say("--", parts...);
  }

  World world_;
  Random& random_ = world_.random;
  Timeline& timeline_ = world_.timeline;
  Judge judge_{world_};
  std::vector<Node> nodes_{world_.setup.agents};

  std::vector<Step> steps_;
  std::array<Duration, 2> skews_{};
  HubId active_ = 0;  // where people work, whatever the claims say
  int contents_ = 0, processes_ = 0, unfinished_ = 0;
  MonoTime calm_at_;
  bool relocating_ = false, converged_ = false;
};

}  // namespace

Outcome simulate(std::uint64_t seed, Plant plant, std::ostream* trace) { return Run(seed, plant, trace).play(); }

}  // namespace hubtether::sim
