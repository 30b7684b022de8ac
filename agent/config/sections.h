// What the readers of the config's sections share. Each throws a Mistake, as Field does.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/config/keys.h"
#include "hubtether/core/field.h"

namespace hubtether::config {

// `worker` is `cluster.name`, which may be empty.
std::string namespace_in(const Field& field, const std::string& worker, const std::string& fallback = "");
std::string selector_in(const Field& parent, const std::string& worker);

std::string object_name_in(const Field& field);
std::string api_version_in(const Field& field);
std::string kind_in(const Field& field, const std::string& fallback = "");
std::string own_name_in(const Field& field);  // of a hub or a rule

void refuse_keys(const Field& field, std::initializer_list<const char*> keys, const std::string& why);

// The worker for which a fleet file or an update is read. Nothing for an agent's own config.
using FleetWorker = std::optional<std::string>;

std::vector<Hub> read_hubs(const Field& list, const FleetWorker& fleet);
void read_behaviour(const Field& root, Config& config);  // the timers, the pause, the rules and what is published
std::optional<Updates> read_updates(const Field& field, const Record& record);
std::vector<SyncRule> read_rules(const Field& list, const Record& record);
void read_publish(const Field& field, Config& config);

}  // namespace hubtether::config
