#include "hubtether/engine/engine.h"

#include <algorithm>

#include "hubtether/core/marks.h"

namespace hubtether::engine {
namespace {

// After a switch a proof lists every source, which would slow the switch's own writes down. So those go first.
constexpr Duration head_start_per_object = 30us, longest_head_start = 100ms;

Json attributes_of(const Json& record) {
  Json::object_t values = members(at(record, "metadata", "annotations"));
  std::erase_if(values, [](const auto& each) { return !each.first.starts_with(marks::value_prefix); });
  return Json::array({at(record, "metadata", "labels"), std::move(values)});
}

}  // namespace

Engine::Engine(const std::vector<rules::Rule>& rules, const Settings& settings, const std::vector<kube::Client*>& hubs,
               kube::Client& worker, plan::Gate& gate, plan::Planner::Memory memory, table::Kinds kinds,
               Callbacks callbacks, Scope& parent)
    : callbacks_(std::move(callbacks)),
      scope_(parent),
      planner_(rules, hubs.size(), settings.owner, settings.holds, std::move(memory), gate),
      informers_(
          worker, hubs, settings.hub_retry,
          [this](std::size_t hub) {
            planner_.restored(hub, runtime::now());
            callbacks_.restored(hub);
          },
          scope_),
      source_caches_(informers_),
      targets_(informers_, planner_, std::move(kinds), work_),
      archive_(planner_, gate, runners_),
      dispatcher_(planner_, gate, informers_, settings.concurrency,
                  {callbacks_.read_record, callbacks_.written, [this] { wake(); }}, scope_) {
  for (std::size_t hub = 0; hub < hubs.size(); ++hub) {
    const HubFacts& facts = hubs_.emplace_back(HubFacts{&hubs[hub]->credentials()});
    auto& runners = runners_.emplace_back();
    const RenderingCallbacks rendering{callbacks_.rendered, std::bind_front(&Archive::rendered, &archive_, hub),
                                       [this] { wake(); }};
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
      runners.push_back(rules[rule].each ? streaming_runner({hub, rule}, planner_, informers_, work_)
                                         : rendering_runner({hub, rule}, planner_, facts, source_caches_, targets_,
                                                            work_, rendering));
    }
  }
  scope_.spawn(run());
}

// Unlike the signal alone, this counts in the midst of planning too.
void Engine::wake() {
  was_woken_ = true;
  work_.notify();
}

Task<> Engine::run() {
  while (!scope_.stopped()) {
    was_woken_ = false;
    const MonoTime next = plan_once(runtime::now());
    callbacks_.planned();
    dispatcher_.start_jobs();
    co_await work_.wait(scope_.token(), was_woken_ ? 0s : next - runtime::now());
  }
}

// Renders and plans. Returns when to do so again even if nothing happens.
MonoTime Engine::plan_once(MonoTime now) {
  MonoTime next = now + 1h;
  const auto followed = planner_.objects().followed();
  // The standbys are rendered once the followed hub is, and so beside its writes.
  for (std::size_t turn = 0; turn < runners_.size(); ++turn) {
    const bool may_render = next > now || !followed;
    for (const auto& runner : runners_[(followed.value_or(0) + turn) % runners_.size()])
      next = std::min(next, runner->refresh(now, may_render).value_or(next));
  }
  if (followed) targets_.update(now);
  // A rendering can take long, and the pause after its deletions begins only now.
  next = std::min(next, planner_.advance(runtime::now()).value_or(next));
  if (now < head_start_until_ && !planner_.idle()) {
    next = std::min(next, head_start_until_);
  } else if (followed) {
    request_proofs(*followed);
  }
  return std::min(next, dispatcher_.log().sum_up(now).value_or(next));
}

void Engine::request_proofs(std::size_t hub) {
  for (std::size_t rule = 0; rule < runners_[hub].size(); ++rule) {
    const Sequence token = planner_.proof_wanted(rule);
    if (token == 0) continue;
    runners_[hub][rule]->request_proof(token);
    if (!planner_.view().rules[rule].each) callbacks_.read_record(hub, token);
  }
}

void Engine::set_record(std::size_t hub, Json record, Sequence read_at) {
  HubFacts& facts = hubs_[hub];
  facts.read_at = read_at;
  work_.notify();
  if (!record.is_null()) informers_.note_record(hub, record);
  if (!record.is_null()) record["metadata"].erase("managedFields");
  if (record == facts.record) return;
  if (uid_of(record) != uid_of(facts.record)) {
    // The record has been away, even if no read saw that. What went with it was not deleted for this worker's sake.
    ++facts.records;
    if (planner_.objects().followed() == hub) planner_.objects().forget_deletions();
  }
  if (planner_.objects().followed() == hub && attributes_of(record) != attributes_of(facts.record))
    planner_.attributes_changed();
  facts.record = std::move(record);
  ++facts.revision;
}

void Engine::follow(std::size_t hub, const std::string& name, std::optional<rules::Inputs::Term> term) {
  const std::string& record_name = name_of(hubs_[hub].record);
  const auto before = planner_.objects().followed();
  if (before == hub && planner_.objects().owner().worker == record_name) return;
  if (before) {
    hubs_[*before].term.reset();
    ++hubs_[*before].revision;
  }
  hubs_[hub].term = term;
  ++hubs_[hub].revision;
  archive_.leave_hub();
  dispatcher_.leave_hub();
  targets_.leave_hub();
  planner_.follow(hub, name, record_name, runtime::now());
  head_start_until_ =
      runtime::now() + std::min(std::ssize(planner_.objects().entries()) * head_start_per_object, longest_head_start);
  for (const auto& runner : runners_[hub]) runner->followed();
  plan_once(runtime::now());  // now, so that new holds are stored in one write with the switch
  work_.notify();
}

void Engine::gate_moved() {
  archive_.note_fence();
  dispatcher_.gate_moved();
  work_.notify();
}

Task<> Engine::drain(Duration timeout) {
  gate_moved();
  const MonoTime deadline = runtime::now() + timeout;
  while (!dispatcher_.idle() && runtime::now() < deadline) co_await work_.wait(Stop(), deadline - runtime::now());
  plan_once(runtime::now());
  callbacks_.planned();
}

}  // namespace hubtether::engine
