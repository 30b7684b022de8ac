#include "hubtether/daemon/source_keeper.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"
#include "hubtether/runtime/breather.h"

namespace hubtether::daemon {

// Lets a change's own writes go first, and a standby that is in step get it too.
constexpr Duration behind_the_change = 200ms;
constexpr Duration time_slice = 20ms;
constexpr Duration last_attempt_timeout = 1s;

SourceKeeper::SourceKeeper(engine::Engine& engine, state::KeptStore store, Scope& parent)
    : archive_(engine.archive()), rules_(engine.planner().view().rules), store_(std::move(store)), scope_(parent) {
  scope_.spawn(run());
}

void SourceKeeper::planned() {
  is_due_ = true;
  planned_.notify();
}

Task<> SourceKeeper::run() {
  const Stop stop = scope_.token();
  for (int failures = 0; !stop.stop_requested();) {
    if (!is_due_ && !has_work_left_ && failures == 0) co_await planned_.wait(stop);
    if (!co_await runtime::sleep(
            has_work_left_ && failures == 0 ? time_slice : backoff(failures, behind_the_change, 10s), stop))
      break;
    is_due_ = false;
    const std::string before = error_;
    const auto stored = co_await store(stop);
    if (stop.stop_requested()) break;
    failures = stored ? 0 : failures + 1;
    if (failures > 1) error_ = stored.error().message;
    if (before.empty() && !error_.empty()) log::warn("a restart would lose sources that a standby lacks: " + error_);
  }
}

Task<> SourceKeeper::flush() {
  if (!has_loaded_) co_return;
  std::stop_source stop;
  const auto timer = runtime::current().start_timer(last_attempt_timeout, [&stop] { stop.request_stop(); });
  while (co_await store(stop.get_token()) && has_work_left_ && !stop.stop_requested()) co_await runtime::yield();
}

Task<Result<>> SourceKeeper::load(Stop stop) {
  const auto blobs = co_await store_.load(std::move(stop));
  if (!blobs) co_return fail(blobs.error());
  if (has_loaded_) co_return Result<>();
  std::vector<engine::StoredSnapshot> stored;
  for (const std::string& blob : *blobs) {
    auto decoded = engine::decode_snapshot(blob, rules_);
    if (!decoded) continue;
    if (Blob& known = blobs_[decoded->group]; known.serial < decoded->serial)
      known = {decoded->serial, Digest::of(blob)};
    stored.push_back(std::move(*decoded));
  }
  archive_.open(std::move(stored));
  has_loaded_ = true;
  co_return Result<>();
}

void SourceKeeper::drop_unneeded_blobs() {
  std::erase_if(blobs_, [this](const auto& each) { return !archive_.kept().contains(each.first); });
  std::set<Digest> needed;
  for (const auto& [group, blob] : blobs_) needed.insert({blob.digest, blob.replaces});
  store_.keep_only(needed);
}

// Returns for how many there is no room.
std::size_t SourceKeeper::add_new_blobs() {
  const MonoTime deadline = runtime::now() + time_slice;
  std::size_t unstored = 0;
  for (const auto& [group, stored] : archive_.kept()) {
    const auto known = blobs_.find(group);
    const Blob before = known != blobs_.end() ? known->second : Blob();
    const bool is_due =
        before.serial != stored.serial || (!store_.has(before.digest) && (before.fits || store_.has_room(before.size)));
    if (is_due && runtime::now() >= deadline) {
      has_work_left_ = true;
    } else if (is_due && !archive_.may_be_dropped(group)) {
      const std::string bytes = encode(stored, rules_);
      const Digest replaces = store_.has(before.digest) ? before.digest : before.replaces;
      if (!store_.has_room(bytes.size())) store_.drop(replaces);
      blobs_[group] = {stored.serial, Digest::of(bytes), bytes.size(), store_.add(bytes), replaces};
    }
    unstored += blobs_.contains(group) && !blobs_.at(group).fits ? 1 : 0;
  }
  return unstored;
}

Task<Result<>> SourceKeeper::store(Stop stop) {
  if (!knows_store_) {
    if (auto loaded = co_await load(stop); !loaded) co_return loaded;
  }
  co_await runtime::take_long_step([this] { has_work_left_ = archive_.review(); });
  std::size_t unstored = 0;
  co_await runtime::take_long_step([&] {
    drop_unneeded_blobs();
    unstored = add_new_blobs();
  });
  knows_store_ = false;
  if (auto written = co_await store_.write(stop); !written) co_return written;
  knows_store_ = true;
  for (auto& [group, blob] : blobs_) {
    is_due_ |= blob.replaces != Digest();
    blob.replaces = {};
  }
  const char* remedy =
      store_.is_cramped() ? "apply `hubtether manifests` on the worker" : "bring the standby up to date";
  error_ =
      unstored == 0 ? "" : fmt::format("there is no room for {} of {}; {}", unstored, archive_.kept().size(), remedy);
  co_return Result<>();
}

}  // namespace hubtether::daemon
