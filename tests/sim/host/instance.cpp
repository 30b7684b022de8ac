#include "host/instance.h"

#include "host/transport.h"
#include "hubtether/daemon/agent.h"

namespace hubtether::sim {
namespace {

constexpr Duration housekeeping_interval = 1s;  // as in the real process

kube::Access access_to(ServerId server) {
  return {.route = {.endpoint = parse_url(endpoint_of(server)).value()}, .login = {.token = {.content = "token"}}};
}

config::SyncRule sync_rule(Rule rule, const Setup& setup) {
  if (rule == Rule::sets) return {.name = rule_name(rule), .type = config::SyncRule::Type::sync_sets};
  if (rule == Rule::bundle) {
    return {.name = rule_name(rule),
            .type = config::SyncRule::Type::bundle,
            .bundle = {.kind = std::string(setup.bundle_kind->name), .ns = bundle_namespace, .adopt = setup.adopt}};
  }
  const bool up = rule == Rule::up;
  return {.name = rule_name(rule),
          .mirror = {.api_version = "v1",
                     .kind = "ConfigMap",
                     .label_selector = selector_of(rule),
                     .ns = source_namespace(up ? worker : 0),
                     .to_ns = copy_namespace(up ? 0 : worker),
                     .up = up,
                     .adopt = setup.adopt}};
}

config::Config config_for(const Setup& setup, const Settings& settings) {
  config::Config config;
  config.record.ns = record_address().ns;
  config.record.name = record_address().name;
  for (const HubId hub : setup.hubs)
    config.hubs.push_back({.name = settings.hub_names.at(hub), .access = access_to(hub)});
  config.worker = {.access = access_to(worker), .ns = agent_namespace, .concurrency = settings.concurrency};
  config.prune = {.hold = setup.hold + settings.extra_hold, .max_percent = max_prune_percent};
  config.rollback_hold = setup.rollback_hold;
  for (const Rule rule : setup.rules) config.sync.push_back(sync_rule(rule, setup));
  return config;
}

bool has_error(const daemon::RuleStatus& rule) { return !rule.report.error.empty(); }

std::set<Key> held_rollbacks(const daemon::Status& status) {
  std::set<Key> held;
  for (const daemon::RuleStatus& rule : status.rules) {
    for (const report::Problem& problem : rule.report.problems) {
      if (problem.held_for != holds::Hold::Reason::rollback && problem.held_for != holds::Hold::Reason::absent)
        continue;
      held.insert(key_of({.name = problem.object.substr(problem.object.find('/') + 1)}));
    }
  }
  return held;
}

ShownStatus simplify(const daemon::Status& status) {
  ShownStatus shown;
  if (!status.leader) return shown;
  shown.leader = true;
  shown.frozen = status.phase == election::Phase::Frozen;
  if (status.active) shown.active = hub_called(*status.active);
  if (status.pin) shown.pin = hub_called(status.pin->hub);
  for (const state::Switch& change : status.switches) {
    shown.switches.emplace_back(hub_called(change.from), hub_called(change.to));
    shown.switched_at = change.at;
  }
  shown.rule_has_error = std::ranges::any_of(status.rules, has_error);
  shown.paused = status.paused;
  shown.held_rollbacks = held_rollbacks(status);
  return shown;
}

}  // namespace

class Instance::Impl {
 public:
  Impl(World& world, Network& network, Judge& judge, const Links& links, const Settings& settings, Writer writer)
      : number(writer),
        process(std::make_shared<Process>(world, sentence("agent-", writer), [this] { shadow_.idle(); })),
        world_(world),
        settings_(settings),
        shadow_(judge, writer, [this] { return status(); }) {
    const Process::Inside inside(*process);
    agent_.emplace(config_for(world.setup, settings), dialer({world, network, links, *process, shadow_, writer}),
                   [this] { shadow_.status_changed(); });
    scope_.spawn(run());
    process->post(0s, [this] { keep_house(); });
  }

  ShownStatus status() {
    const Process::Inside inside(*process);
    return simplify(agent_->status());
  }

  void terminate() {
    shadow_.stopping();
    agent_->stop();
  }

  void reload() {
    shadow_.reloading();
    agent_->reconfigure(config_for(world_.setup, settings_));
  }

  void pause_until(MonoTime when) {
    shadow_.pausing(when);
    process->pause_until(when);
  }

  // False if the agent's tasks are stuck, and so nothing may be destroyed.
  bool kill() {
    const bool ended = process->kill([this] { agent_->stop(); }, [this] { return ended_; });
    world_.outcome.require(ended, Invariant::health, process->name(), " does not stop");
    const Process::Inside inside(*process);
    if (ended) agent_.reset();
    return ended;
  }

  const Writer number;
  const std::shared_ptr<Process> process;

 private:
  Task<> run() {
    co_await agent_->run();
    ended_ = true;
  }

  void keep_house() {
    agent_->close_spare_connections();
    if (!ended_) process->post(housekeeping_interval, [this] { keep_house(); });
  }

  World& world_;
  const Settings& settings_;
  Shadow shadow_;
  std::optional<daemon::Agent> agent_;
  Scope scope_;
  bool ended_ = false;
};

Instance::Instance(World& world, Network& network, Judge& judge, const Links& links, const Settings& settings,
                   Writer number)
    : impl_(std::make_unique<Impl>(world, network, judge, links, settings, number)) {}

Instance::~Instance() {
  if (!impl_->kill()) std::ignore = impl_.release();
}

Writer Instance::number() const { return impl_->number; }
const std::string& Instance::name() const { return impl_->process->name(); }
ShownStatus Instance::status() { return impl_->status(); }
void Instance::pause_until(MonoTime when) { impl_->pause_until(when); }

void Instance::terminate() {
  impl_->process->post(0s, [this] { impl_->terminate(); });
}

void Instance::reload() {
  impl_->process->post(0s, [this] { impl_->reload(); });
}

}  // namespace hubtether::sim
