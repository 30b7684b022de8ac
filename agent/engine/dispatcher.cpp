#include "hubtether/engine/dispatcher.h"

#include <algorithm>

#include "hubtether/core/planted.h"
#include "hubtether/engine/applier.h"
#include "hubtether/runtime/breather.h"

namespace hubtether::engine {

using Answer = plan::Gate::Answer;

namespace {

constexpr Duration longest_wait_at_fence = 10s;
constexpr std::size_t most_weight_at_once = 50'000;

// About how many values a large object has. A job holds it as a tree, several times over.
std::size_t weight_of(const plan::Job& job) {
  constexpr std::size_t largest_light_object = std::size_t{16} << 10, bytes_per_value = 64;
  if (!job.desired || job.desired->body.size() <= largest_light_object) return 0;
  const std::string& body = job.desired->body;
  return std::ranges::count_if(body, [](char c) { return c == ',' || c == '{' || c == '['; }) +
         body.size() / bytes_per_value;
}

}  // namespace

Dispatcher::Dispatcher(plan::Planner& planner, const plan::Gate& gate, const Informers& clusters, int concurrency,
                       Callbacks callbacks, Scope& parent)
    : planner_(planner),
      gate_(gate),
      clusters_(clusters),
      callbacks_(std::move(callbacks)),
      scope_(parent),
      hub_writes_(std::in_place, scope_),
      throttles_{plan::Throttle(concurrency), plan::Throttle(concurrency)} {}

bool Dispatcher::fits(const plan::Job& job, std::size_t weight) const {
  const std::size_t under_way = weight_under_way_.at(job.failures > 0 ? 1 : 0);
  return weight == 0 || under_way == 0 || under_way + weight <= most_weight_at_once;
}

void Dispatcher::start(plan::Job job, std::size_t weight) {
  throttle(job.key.side).start(job.failures > 0);
  weight_under_way_.at(job.failures > 0 ? 1 : 0) += weight;
  scope_.spawn(run(std::move(job), weight));
}

void Dispatcher::start_jobs() {
  too_heavy_.remove_if([this](Weighed& each) {
    const bool has_room = fits(each.job, each.weight) && throttle(each.job.key.side).has_room(each.job.failures > 0);
    if (!gate_.is_open(runtime::now())) {
      finish(each.job, {.outcome = fail("the gate is shut", Fault::stopped)});  // it must not wait through a freeze
      return true;
    }
    if (has_room) start(std::move(each.job), each.weight);
    return has_room;
  });
  while (gate_.is_open(runtime::now())) {
    auto job = planner_.next_job([this](plan::Lane lane) { return throttle(lane.side).has_room(lane.retry); });
    if (!job) break;
    const std::size_t weight = weight_of(*job);
    fits(*job, weight) ? start(std::move(*job), weight) : too_heavy_.push_back({std::move(*job), weight});
  }
}

Answer Dispatcher::admit(const plan::FenceToken& token) const {
  const Answer answer = gate_.admit(token, runtime::now());
  return is_planted(Plant::fence) && answer == Answer::needs_read ? Answer::pass : answer;
}

// A job waits for the fence, but never through a freeze: what it carries would be stale afterwards.
Task<Result<>> Dispatcher::pass_fence(plan::FenceToken token) {
  const MonoTime deadline = runtime::now() + longest_wait_at_fence;
  while (admit(token) == Answer::needs_read && !scope_.stopped()) {
    if (runtime::now() >= deadline) co_return fail("the hub's record changes faster than it can be read");
    callbacks_.read_record(token.hub, token.received);
    co_await gate_moved_.wait(scope_.token(), deadline - runtime::now());
  }
  if (admit(token) != Answer::pass || scope_.stopped()) co_return fail("the gate is shut", Fault::stopped);
  co_return Result<>();
}

Task<> Dispatcher::run(plan::Job job, std::size_t weight) {
  while (weight > 0 && runtime::is_taking_breather()) co_await runtime::yield();
  plan::JobResult result;
  result.outcome = co_await pass_fence(job.fence);
  if (result.outcome) {
    const auto permitted = [&](bool deletes) {
      return admit(job.fence) == Answer::pass && planner_.still_wanted(job, deletes);
    };
    Assignment assignment{.job = job,
                          .rule_name = planner_.view().rules[job.rule].name,
                          .owner = planner_.objects().owner(),
                          .permitted = permitted,
                          .written = callbacks_.written};
    const Stop stop = job.key.side == rules::Side::hub ? hub_writes_->token() : scope_.token();
    result = co_await carry_out(clusters_.client(job.key.side, job.fence.hub), std::move(assignment), stop);
  }
  weight_under_way_.at(job.failures > 0 ? 1 : 0) -= weight;
  throttle(job.key.side).finish(job.failures > 0, !result.outcome && result.outcome.error().status == 429);
  finish(job, result);
}

void Dispatcher::finish(const plan::Job& job, const plan::JobResult& result) {
  const runtime::LongStep step;
  log_.note(job, result, runtime::now());
  planner_.finish(job, result, runtime::now());
  callbacks_.finished();
}

}  // namespace hubtether::engine
