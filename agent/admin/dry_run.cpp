#include "dry_run.h"

#include <algorithm>

#include "hubtether/hub/record.h"
#include "hubtether/report/report.h"
#include "hubtether/state/store.h"
#include "hubtether/state/tokens.h"

namespace hubtether::admin {

constexpr Duration listing_timeout = 2min;

DryRun::DryRun(Session& session, std::vector<std::size_t> hubs)
    : session_(session), hubs_(std::move(hubs)), scope_(session.scope), shut_(hubs_.size()) {}

bool DryRun::has_every_list() {
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
    const auto is_loading = [](const table::RuleCache& cache) { return cache.state.loading(); };
    if (std::ranges::any_of(view().caches.of_hub(hub), is_loading)) return false;
  }
  return is_loaded(view(), table::Lists::whole_or_failing) && !engine_->planner().is_amid_batch();
}

Task<Result<>> DryRun::run() {
  std::vector<Json> records;
  std::vector<kube::Client*> clients;
  for (const std::size_t index : hubs_) {
    Cluster& hub = session_.hubs[index];
    auto reading = co_await hub::read_record(hub.client(), config_.record.query(), config_.election.timeout, {});
    if (reading.object.is_null()) co_return fail(hub.name() + ": " + reading.observation.detail);
    records.push_back(std::move(reading.object));
    clients.push_back(&hub.client());
  }
  auto loaded = co_await state::StateStore(session_.worker->client(), config_.worker.ns).load({});
  if (!loaded && loaded.error().fault != Fault::other) co_return fail(loaded.error());
  state::State state = loaded ? std::move(*loaded) : state::State();
  state::adopt_hub_names(state, config_.election_settings());

  // Asked just after a pass of the engine: between two, a list may be in that no rule has rendered yet.
  const engine::Engine::Callbacks callbacks{.planned = [this] {
    if (has_every_list()) listed_.notify();
  }};
  // Nothing is written, so a worker that has no key yet can do without.
  const auto secret = co_await state::load_secret(session_.worker->client(), config_.worker.ns, {});
  const engine::Engine::Settings settings{
      {.agent = config_.worker.ns,
       .key = apply::HashKey(state::hash_key_in(secret.value_or(Json()))),
       .key_error = secret ? "" : "it needs the key for hashes: " + secret.error().message},
      {.timers = {.rollback = config_.rollback_hold}}};
  plan::Planner::Memory memory{std::move(state.ledger), holds::JobRuns(state.job_runs), std::move(state.guard)};
  engine_.emplace(rules_, settings, clients, session_.worker->client(), shut_, std::move(memory), state.kinds,
                  callbacks, scope_);
  for (std::size_t hub = 0; hub < hubs_.size(); ++hub) engine_->set_record(hub, std::move(records[hub]), 0);
  engine_->follow(0, config_.hubs[hubs_.front()].name, std::nullopt);
  const bool in_time = co_await listed_.wait({}, listing_timeout);
  co_await scope_.close();
  co_return in_time ? Result<>() : fail("the lists did not finish within " + format_duration(listing_timeout));
}

DryRun::Errors DryRun::errors() {
  Errors errors;
  const auto reports = report::report(view(), runtime::now());
  for (std::size_t rule = 0; rule < config_.sync.size(); ++rule) {
    const report::RuleReport& report = reports[rule];
    if (!report.error.empty()) errors.of_rules.push_back("rule " + rules_[rule].name + ": " + report.error);
    for (const auto& problem : report.problems) {
      if (problem.state == plan::State::failed) errors.of_objects.push_back(problem.object + ": " + problem.message);
    }
  }
  return errors;
}

}  // namespace hubtether::admin
