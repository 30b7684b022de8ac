#include "hubtether/daemon/updater.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"

namespace hubtether::daemon {

// A right that was granted a moment ago may not count yet, and the operator's command ends at the first refusal.
constexpr int tries_before_refusing = 3;

Updater::Updater(Parts parts, std::function<void()> refusal_changed, Scope& parent)
    : parts_(parts), refusal_changed_(std::move(refusal_changed)), scope_(parent) {
  const config::Config& config = parts_.in_force;
  for (std::size_t hub = 0; hub < config.hubs.size(); ++hub) {
    boxes_.emplace_back(
        config.record.query(), parts_.session.client(hub), hub::first_retry(config.election.poll_interval),
        [this] { look_again(); }, scope_);
  }
  scope_.spawn(run());
}

void Updater::look_again() {
  has_news_ = true;
  news_.notify();
}

std::optional<UpdateOffer> Updater::offer() const {
  std::vector<std::vector<hub::SignedUpdate>> mailboxes;
  mailboxes.reserve(boxes_.size());
  for (const hub::UpdateBox& box : boxes_) mailboxes.push_back(box.copies());
  return best_offer(mailboxes, parts_.in_force, parts_.in_force.updates->read_secret_key());
}

Task<> Updater::run() {
  const Stop stop = scope_.token();
  Serial failing = 0;
  for (int failures = 0; !stop.stop_requested();) {
    has_news_ = false;
    const auto best = parts_.session.footing() ? offer() : std::nullopt;
    Result<> kept;
    if (best) kept = co_await try_and_keep(*best);
    if (stop.stop_requested()) break;
    failures = kept ? 0 : best->serial == failing ? failures + 1 : 1;
    failing = best ? best->serial : 0;
    if (kept) {
      trial_.reset();
      set_refusal({});
    } else if (failures >= tries_before_refusing) {
      set_refusal({best->serial, kept.error().message});
    }
    const Duration retry = backoff(failures, 100ms, 10s);
    if (!has_news_) co_await news_.wait(stop, kept ? Signal::forever : runtime::jitter(retry / 2, retry));
  }
}

Task<Result<>> Updater::try_and_keep(UpdateOffer offer) {
  const std::string hub = parts_.in_force.hubs[offer.hub].name;
  if (!offer.update) co_return fail("the one on " + hub, offer.update.error());
  const KeptUpdate kept{with_missing_tokens(*offer.update, parts_.in_force), hub, runtime::wall_time()};
  auto tried = config::with_update(parts_.installed, kept);
  if (!tried) co_return fail(tried.error());
  if (const std::pair serials(parts_.in_force.updates->serial, offer.serial); !trial_ || on_trial_ != serials) {
    trial_.emplace(parts_.in_force, std::move(*tried), parts_.hubs.credentials(), parts_.worker, parts_.dial, scope_);
    on_trial_ = serials;
  }
  const auto passed = co_await trial_->run([this] { return *parts_.session.footing(); }, scope_.token());
  if (!passed || scope_.stopped()) co_return passed;
  co_return co_await parts_.keeper.store(kept, scope_.token());
}

void Updater::set_refusal(Refusal refusal) {
  if (refusal == refusal_) return;
  const bool is_another = refusal.serial != refusal_.serial || refusal_.why.empty();
  if (is_another && !refusal.why.empty()) log::warn(fmt::format("refusing update {}: {}", refusal.serial, refusal.why));
  refusal_ = std::move(refusal);
  refusal_changed_();
}

}  // namespace hubtether::daemon
