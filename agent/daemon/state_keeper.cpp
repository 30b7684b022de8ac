#include "hubtether/daemon/state_keeper.h"

#include "hubtether/core/log.h"
#include "hubtether/core/planted.h"

namespace hubtether::daemon {

constexpr Duration unhurried_spacing = 1s, flush_timeout = 1s;
constexpr Duration longest_lag = 10s;

StateKeeper::StateKeeper(kube::Client& worker, std::string ns, plan::Gate& gate, Callbacks callbacks, Scope& parent)
    : store_(worker, std::move(ns)), gate_(gate), callbacks_(std::move(callbacks)), scope_(parent) {}

Task<Result<>> StateKeeper::load(Stop stop) {
  auto loaded = co_await store_.load(std::move(stop));
  if (!loaded) co_return fail(loaded.error());
  state_ = std::move(*loaded);
  if (is_planted(Plant::memory)) state_.memory = {};
  gate_.set_state_stored(true);
  scope_.spawn(keep_stored());
  scope_.spawn(store_.watch_for_deletion([this] { store_before_writing(); }, scope_.token()));
  co_return Result<>();
}

void StateKeeper::store_before_writing() {
  store_soon();
  if (stored()) unstored_since_ = runtime::now();
  required_revision_ = revision_;
  gate_.set_state_stored(false);
}

void StateKeeper::store_soon() {
  ++revision_;
  changed_.notify();
}

Task<> StateKeeper::flush() {
  if (stored_revision_ != revision_ && !overwritten_) co_await save(flush_timeout, Stop());
}

Task<Result<>> StateKeeper::save(Duration timeout, Stop stop) {
  const std::uint64_t revision = revision_;
  state::State whole = state_;
  callbacks_.fill(whole);
  const auto holds_lease = [this] { return gate_.holds_lease(runtime::now()); };
  const auto saved = co_await store_.save(std::move(whole), holds_lease, timeout, std::move(stop));
  if (saved) stored_revision_ = revision;
  co_return saved;
}

Task<> StateKeeper::keep_stored() {
  const Stop stop = scope_.token();
  MonoTime rested_at;
  for (int failures = 0; !stop.stop_requested() && !overwritten_;) {
    if (stored_revision_ == revision_) {
      co_await changed_.wait(stop);
      continue;
    }
    if (stored() && runtime::now() < rested_at) {
      co_await changed_.wait(stop, rested_at - runtime::now());
      continue;
    }
    if (stored()) rested_at = runtime::now() + unhurried_spacing;
    const auto saved = co_await save(kube::patient_timeout, stop);
    if (stop.stop_requested()) break;
    overwritten_ = !saved && saved.error().status == 409;
    if (overwritten_) log::warn("the stored state was changed by someone else; starting again from what is stored");
    failures = saved ? 0 : failures + 1;
    error_ = failures > 1 ? saved.error().message : "";
    if (saved && !stored() && runtime::now() - unstored_since_ > longest_lag) {
      error_ = "the agent's state changes faster than it can be stored; look for whatever keeps changing the claims";
    }
    gate_.set_state_stored(stored() && !overwritten_);
    callbacks_.attempted();
    if (!saved) co_await runtime::sleep(backoff(failures, 25ms, 2s), stop);
  }
}

}  // namespace hubtether::daemon
