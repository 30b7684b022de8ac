#include "hubtether/table/unknown_fields.h"

#include "hubtether/core/text.h"

namespace hubtether::table {
namespace {

bool lacks_fields(const ObjectTable& objects, const Entry& entry) {
  const ObjectState& state = entry.second;
  if (!state.attempts || state.attempts->unknown_fields.empty()) return false;
  const DesiredObject* wanted = objects.wanted(entry);
  return wanted != nullptr && !rules::is_at_rest(wanted->mode) && state.verified == wanted->digest;
}

// This is no repair, and so no part of a fight.
void send_again(ObjectTable& objects, Entry& entry) {
  entry.second.verified = entry.second.achieved = entry.second.content = {};
  objects.mark_dirty(entry);
}

}  // namespace

void probe_unknown_fields(ObjectTable& objects, const rules::WatchSpec& kind) {
  std::set<std::string> probed;
  for (Entry& entry : objects.entries()) {
    if (!lacks_fields(objects, entry) || !kind.covers(entry.first)) continue;
    if (!probed.insert(entry.second.attempts->unknown_fields).second) continue;
    entry.second.attempts->is_probe = true;
    send_again(objects, entry);
  }
}

void note_unknown_fields(ObjectTable& objects, Entry& entry, const std::vector<std::string>& fields) {
  if (fields.empty() && !entry.second.attempts) return;
  Attempts& attempts = entry.second.ensure_attempts();
  const std::string before = std::exchange(attempts.unknown_fields, shorten(join(fields, ", "), 600));
  const bool was_probe = std::exchange(attempts.is_probe, false);
  if (!was_probe || before == attempts.unknown_fields) return;
  for (Entry& other : objects.entries()) {
    if (lacks_fields(objects, other) && other.second.attempts->unknown_fields == before) send_again(objects, other);
  }
}

}  // namespace hubtether::table
