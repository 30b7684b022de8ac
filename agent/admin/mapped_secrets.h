// Which of the hubs' Secrets a Hive worker needs: those that its sets map.
#pragma once

#include "hubtether/admin/session.h"

namespace hubtether::admin {

struct MappedSecrets {
  config::Config config;                // in which the syncSets rule also names them
  std::map<std::size_t, Error> unread;  // by hub
};

// It takes those of every hub together, as a relocation brings the sets to a hub that has none yet. Without a syncSets
// rule it asks nothing. A hub has `timeout` for its first answer.
Task<MappedSecrets> with_mapped_secrets(Session& session, config::Config config, Duration timeout);

}  // namespace hubtether::admin
