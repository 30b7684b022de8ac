#include "hubtether/kube/informer.h"

#include <fmt/core.h>

#include <algorithm>

namespace hubtether::kube {

using Phase = CacheState::Phase;

Informer::Informer(Client& client, Query query, Duration first_retry, Scope& parent)
    : client_(client), query_(std::move(query)), first_retry_(first_retry), scope_(parent) {
  start_watcher();
  scope_.spawn(prove(scope_.token()));
}

void Informer::start_watcher() {
  resource_.reset();
  proven_version_.clear();
  watcher_.emplace(scope_);
  watcher_->spawn(watch(client_, query_, *this, first_retry_, watcher_->token()));
  set_phase(Phase::loading);
}

void Informer::subscribe(Subscriber& subscriber) {
  if (resource_ || !version_.empty()) start_watcher();
  subscribers_.push_back(&subscriber);
}

void Informer::watch_for_restores(HighWater& high_water, std::function<void()> restored) {
  high_water_ = &high_water;
  restored_ = std::move(restored);
}

CacheState Informer::state() const {
  CacheState state{phase_};
  if (state.failing()) {
    state.error = failure_;
  } else if (overdue_) {
    state.error = fmt::format("no watch on {} objects has been open for {}, so their changes may be missed{}{}",
                              query_.kind, format_duration(patience), failure_.empty() ? "" : ": ", failure_);
  } else {
    state.error = proof_error_;
  }
  return state;
}

void Informer::set_phase(Phase phase) {
  phase_ = phase;
  if (phase != Phase::watching) expect_watch();
  moved_.notify();
  tell_state();
}

void Informer::expect_watch() {
  if (!unwatched_since_) unwatched_since_ = runtime::now();
  timer_.reset();
  if (overdue_) return;
  timer_ = runtime::current().start_timer(*unwatched_since_ + patience - runtime::now(), [this] {
    if (runtime::now() < *unwatched_since_ + patience) return expect_watch();
    overdue_ = true;
    tell_state();
  });
}

void Informer::tell_state() {
  for (Subscriber* subscriber : subscribers_) subscriber->state_changed();
}

// Only the last subscriber can have the object without a copy.
template <typename Tell>
void Informer::tell_each(Json object, Tell tell) {
  if (subscribers_.empty()) return;
  for (std::size_t i = 0; i + 1 < subscribers_.size(); ++i) tell(*subscribers_[i], Json(object));
  tell(*subscribers_.back(), std::move(object));
}

void Informer::list_started(const Resource& resource) {
  resource_ = resource;
  listing_for_ = requested_;
  if (high_water_ != nullptr && !restore_detector_)
    restore_detector_.emplace(*high_water_, std::move(fingerprint_), version_);
  fingerprint_ = {};
  listed_high_water_ = {};
  for (Subscriber* subscriber : subscribers_) subscriber->list_started(resource);
}

void Informer::listed(Json object) {
  if (version_.empty()) unwatched_since_ = runtime::now();  // a first list may be long, and is no error while it moves
  fingerprint_.set(object);
  if (restore_detector_) restore_detector_->listed(object);
  if (high_water_ != nullptr) listed_high_water_.raise({uid_of(object), version_of(object)});
  tell_each(std::move(object), [](Subscriber& subscriber, Json each) { subscriber.listed(std::move(each)); });
}

void Informer::list_finished(const std::string& version) {
  if (restore_detector_ && restore_detector_->was_restored(version)) restored_();
  restore_detector_.reset();
  if (high_water_ != nullptr) high_water_->raise(listed_high_water_);
  version_ = version;
  phase_ = Phase::listed;
  for (Subscriber* subscriber : subscribers_) subscriber->list_finished();
  proven_ = std::max(proven_, listing_for_);
  set_phase(Phase::listed);
}

// A relist is quicker than catching up if the server is near, or if there is only one object.
const Fingerprint* Informer::fingerprint() const {
  const bool needs_list = std::ranges::any_of(subscribers_, &Subscriber::learns_from_writes);
  return client_.is_far() && query_.name.empty() && !needs_list ? &fingerprint_ : nullptr;
}

void Informer::caught_up(const Resource& resource) {
  resource_ = resource;
  set_phase(Phase::listed);
}

void Informer::watch_opened() {
  timer_ = runtime::current().start_timer(shortest_useful_watch, [this] {
    unwatched_since_.reset();
    failure_.clear();
    overdue_ = false;
    tell_state();
  });
  set_phase(Phase::watching);
}

void Informer::changed(Json object, bool deleted) {
  // An object that came and went behind a late watch left no trace in the proof, and must not pass for news after it.
  if (!proven_version_.empty() && !is_later(version_of(object), proven_version_)) return start_watcher();
  deleted ? fingerprint_.erase(object) : fingerprint_.set(object);
  if (high_water_ != nullptr) high_water_->raise({uid_of(object), version_of(object)});
  bookmark(version_of(object));
  tell_each(std::move(object),
            [deleted](Subscriber& subscriber, Json each) { subscriber.changed(std::move(each), deleted); });
}

void Informer::bookmark(const std::string& version) {
  version_ = version;
  moved_.notify();
}

void Informer::watch_closed(const Result<>& how) {
  if (!how) failure_ = how.error().message;
  set_phase(Phase::listed);
}

void Informer::interrupted(const Error& why) {
  resource_.reset();
  failure_ = why.message;
  // A kind that is not served has no objects, which is a proof too. The watcher's next attempt starts after now.
  if (why.fault == Fault::not_served) proven_ = std::max(proven_, listing_for_);
  listing_for_ = requested_;
  if (is_routine(why) && CacheState{phase_}.whole()) return set_phase(Phase::loading);
  set_phase(why.fault == Fault::not_served ? Phase::not_served : why.status == 403 ? Phase::forbidden : Phase::failed);
}

void Informer::request_proof(Sequence token) {
  if (token <= requested_) return;
  requested_ = token;
  moved_.notify();
}

// False if the watch does not catch up with a metadata-only list. Does not touch `this` once stopped.
Task<Result<bool>> Informer::catch_up_with_list(Stop stop) {
  const std::string version_before = version_;
  std::uint64_t listed = 0;
  const auto add = [&listed](const Json& object) {
    listed += Fingerprint::of(object);
    return Result<>();
  };
  const ListOptions names_and_versions{.metadata_only = true};
  const auto version = co_await list(client_, *resource_, query_, add, stop, names_and_versions);
  if (!version) co_return fail(version.error());
  if (is_later(version_before, *version)) co_return false;  // etcd was restored, and the watch will stay silent

  std::string reached;
  for (MonoTime deadline; !stop.stop_requested();) {
    if (!CacheState{phase_}.whole()) co_return fail("the watch was interrupted", Fault::stopped);
    if (fingerprint_.value() == listed) proven_version_ = *version;
    if (fingerprint_.value() == listed || is_later(version_, *version)) co_return true;
    if (reached != version_) deadline = runtime::now() + patience;
    reached = version_;
    if (runtime::now() >= deadline) break;
    co_await moved_.wait(stop, deadline - runtime::now());
  }
  co_return false;
}

Task<> Informer::prove(Stop stop) {
  for (int failures = 0; !stop.stop_requested();) {
    if (proven_ >= requested_ || !CacheState{phase_}.whole()) {
      proof_error_.clear();
      co_await moved_.wait(stop);
      continue;
    }
    const Sequence token = requested_;
    const Result<bool> caught_up = co_await catch_up_with_list(stop);
    if (stop.stop_requested()) break;
    failures = caught_up || is_routine(caught_up.error()) ? 0 : failures + 1;
    proof_error_ = failures > 1 ? fmt::format("nothing is pruned, because {} objects cannot be listed: {}", query_.kind,
                                              caught_up.error().message)
                                : "";
    if (caught_up && *caught_up) proven_ = std::max(proven_, token);
    if (caught_up && !*caught_up) start_watcher();
    tell_state();
    if (!caught_up) co_await runtime::sleep(runtime::jitter(0s, backoff(failures, first_retry_, 5s)), stop);
  }
}

}  // namespace hubtether::kube
