#include "hubtether/daemon/fitness.h"

#include <fmt/core.h>

#include "hubtether/core/names.h"
#include "hubtether/kube/lease.h"
#include "hubtether/kube/review.h"
#include "hubtether/state/store.h"

namespace hubtether::daemon {
namespace {

constexpr Duration longest_wait_for_check = 3s;  // within the probe's timeout

Task<Result<>> check_rights(kube::Client& worker, kube::Resource resource, std::string ns, std::string name,
                            Stop stop) {
  for (const std::string_view verb : {"get", "list", "watch", "create", "update"}) {
    const kube::ResourceAttributes asked{.ns = ns,
                                         .verb = std::string(verb),
                                         .group = group_of(resource.api_version),
                                         .resource = resource.plural,
                                         .name = verb == "create" ? "" : name};
    const auto allowed = co_await kube::is_allowed(worker, asked, kube::patient_timeout, stop);
    if (!allowed) co_return fail("the worker", allowed.error());
    if (!*allowed) {
      co_return fail(fmt::format("the agent may not {} {} in {}; apply `hubtether manifests` on the worker", verb,
                                 resource.plural, ns));
    }
  }
  co_return Result<>();
}

}  // namespace

Task<Result<>> check_worker(kube::Client& worker, std::string ns, Stop stop) {
  auto allowed = co_await check_rights(worker, kube::leases, ns, kube::Lease::name, stop);
  if (allowed) allowed = co_await check_rights(worker, kube::config_maps, ns, state::StateStore::name, stop);
  if (!allowed) co_return allowed;
  state::StateStore store(worker, ns);
  co_return (co_await store.load(stop)).map([](const state::State&) {});
}

Task<std::optional<std::string>> Fitness::ask(Stop stop) {
  if (!verdict_) {
    asked_.notify();
    co_await checked_.wait(std::move(stop), longest_wait_for_check);
  }
  co_return verdict_ ? std::nullopt : std::optional(verdict_.error().message);
}

Task<> Fitness::answer(std::function<Task<Result<>>()> check, Stop stop) {
  while (!verdict_ && !stop.stop_requested()) {
    if (!co_await asked_.wait(stop)) continue;
    verdict_ = co_await check();
    checked_.notify();
  }
}

}  // namespace hubtether::daemon
