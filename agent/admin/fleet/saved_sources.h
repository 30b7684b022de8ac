// What a command is about to overwrite or delete may be the only copy, so it first goes into a file.
#pragma once

#include "hubtether/admin/session.h"
#include "hubtether/rules/sources.h"

namespace hubtether::admin {

struct SourceToSave {
  rules::SourceRef source;
  bool is_record = false;  // so only its labels and values are saved
};

// Writes them beside `fleet_file`, for `kubectl apply`. Returns the path, which is empty if the hub has none of them.
// After a failure, which is among the session's errors, it returns nothing.
Task<std::optional<std::string>> save_sources(Session& session, std::size_t hub, std::vector<SourceToSave> sources,
                                              std::string fleet_file);

}  // namespace hubtether::admin
