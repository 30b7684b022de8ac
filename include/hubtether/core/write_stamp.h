// When a hub stored something, by that hub's own count and its own clock. It means nothing on another hub.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

#include "hubtether/core/json.h"
#include "hubtether/core/time.h"

namespace hubtether {

struct WriteStamp {
  static constexpr std::int64_t latest = std::numeric_limits<std::int64_t>::max();

  std::int64_t version = 0;  // the resourceVersion, which one etcd counts through all kinds
  std::int64_t seconds = 0;  // from managedFields

  // A later write of an object raises its version, and may leave the time of a field as it is. So either is proof.
  bool is_after(const WriteStamp& other) const { return version > other.version || seconds > other.seconds; }
  void raise_to(const WriteStamp& other) {
    *this = {std::max(version, other.version), std::max(seconds, other.seconds)};
  }
  bool operator==(const WriteStamp&) const = default;
};

// For a moment that only this machine's clock can date. It allows for a hub's clock being a minute ahead.
inline WriteStamp stamp_at(std::int64_t version, WallTime now) { return {version, (now + 1min).seconds}; }

// The last write of an object's content, as far as the object shows it.
struct LastEdit {
  WriteStamp stamp;
  bool touched_since = false;  // its status, finalizers or owners were written later, so the version is too high
};

// A copy of an object that has lost its managedFields keeps the answer under this key.
inline constexpr const char* last_edit_key = "hubtether.io/last-edit";
LastEdit last_edit_of(const Json& object);
void keep_last_edit(Json& object, const LastEdit& edit);

// No earlier than the last write of a field whose name ends in `suffix`.
WriteStamp last_write_of(const Json& object, std::string_view suffix);

}  // namespace hubtether
