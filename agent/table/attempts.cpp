#include "hubtether/table/attempts.h"

#include <algorithm>

#include "hubtether/core/object.h"

namespace hubtether::table {
namespace {

constexpr Duration first_retry = 50ms, longest_retry = 5s;
constexpr int max_refusals_at_gate = 10;
constexpr int free_repairs = 5;
constexpr Duration repair_forgiven_after = 5s;

}  // namespace

// An entry that was rendered from an older version of the object does not know of the write yet.
bool Attempts::Done::covers(const DesiredObject& entry) const {
  return entry.digest == digest &&
         (entry.version == version || entry.version == version_after || is_later(version_after, entry.version));
}

bool Attempts::is_reported(const Error& error, int earlier_failures) {
  return earlier_failures >= (error.status == 409 ? 2 : error.status == 429 ? 1 : 0);
}

void Attempts::fail(const Error& error, MonoTime now) {
  if (error.fault == Fault::stopped) {
    if (++refusals_at_gate_ >= max_refusals_at_gate) {
      error_ = "its write keeps being called off, because the hub's record or the agent's state keeps changing";
    }
    return;
  }
  if (is_reported(error, failures_)) error_ = error.message;
  ready_at_ = now + backoff(failures_++, first_retry, longest_retry);
}

void Attempts::clear_failures() {
  failures_ = refusals_at_gate_ = 0;
  error_.clear();
}

void Attempts::retry_at_once() {
  if (failures_ > 0) ready_at_ = {};
}

void Attempts::note_write(bool repair, MonoTime now) {
  written_at_ = now;
  if (!repair) return;
  const auto forgiven = (now - repaired_at_) / repair_forgiven_after;
  repairs_ = static_cast<int>(std::max<std::int64_t>(repairs_ - forgiven, 0)) + 1;
  repaired_at_ = now;
  if (fighting(now)) ready_at_ = now + repair_delay();
}

Duration Attempts::repair_delay() const { return backoff(repairs_ - free_repairs, 200ms, 10s); }

// A fight is over once the next repair could have come and was not needed.
bool Attempts::fighting(MonoTime now) const {
  return repairs_ > free_repairs && now < repaired_at_ + repair_delay() + repair_forgiven_after;
}

}  // namespace hubtether::table
