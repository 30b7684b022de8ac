#include "hubtether/daemon/relocation_counter.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_relocation_names = 50;  // the names come from a hub, and each makes a series
constexpr const char* other_relocations = "(other)";

// Hive sets this failure while a move is under way, so it says nothing about what came after.
constexpr std::string_view move_failed = "MoveFailed";

// Any other failure, such as NoConnection, comes from a matching ClusterRelocate that has not set the annotation yet.
const char* abort_reason(const std::string& failure) {
  if (failure == "MultipleMatchingRelocates") return "multiple_matches";
  return failure.empty() || failure == move_failed ? "no_match" : "new_match";
}

}  // namespace

void RelocationCounter::note_version(const election::Record& record, bool hub_in_use, MonoTime now) {
  using Stage = election::Relocation::Stage;
  note_time(now);
  // A standby may mirror the annotation, so only a move that began on the hub in use is counted.
  counts_ |= hub_in_use;
  const election::Record before = last_.value_or(record);
  last_ = record;
  const auto& was = before.relocation;
  const auto& is = record.relocation;

  if (counts_ && was && was->stage == Stage::outgoing && (!is || is->name != was->name)) {
    abort_ = Abort{was->name, now + wait_for_reason};
  }
  if (abort_ && is) count_abort(is->name == abort_->name ? "no_match" : "new_match");
  const std::string& failure = record.relocation_failure;
  if (abort_ && failure != before.relocation_failure && failure != move_failed) count_abort(abort_reason(failure));

  if (counts_ && record.complete() && was != is) {
    auto& completed = counters_.relocations_completed;
    ++completed[has_room() || completed.contains(is->name) ? is->name : other_relocations];
  }
  if (!is || record.complete()) counts_ = false;
}

void RelocationCounter::note_time(MonoTime now) {
  if (abort_ && now >= abort_->count_at) count_abort(abort_reason(last_->relocation_failure));
}

void RelocationCounter::count_abort(const char* reason) {
  std::pair<std::string, std::string> key{abort_->name, reason};
  if (!has_room() && !counters_.relocations_aborted.contains(key)) key.first = other_relocations;
  ++counters_.relocations_aborted[key];
  abort_.reset();
}

bool RelocationCounter::has_room() const {
  return counters_.relocations_completed.size() + counters_.relocations_aborted.size() < max_relocation_names;
}

}  // namespace hubtether::daemon
