// What is known about kinds without asking a server.
#pragma once

#include <string>

#include "hubtether/rules/rule.h"

namespace hubtether::rules {

// The name that a kind's resource has by convention.
std::string usual_plural(const std::string& kind);

// Of Kubernetes' own kinds, and those that the rules read.
bool is_known_cluster_scoped(const std::string& group, const std::string& kind);

// Whether an API server has the group compiled in. Only there does it take a strategic patch.
bool is_built_in(const std::string& group);

// It runs pods.
bool is_workload(const Key& key);

// Webhook configurations and APIServices: the API server relies on a workload for as long as they exist.
bool is_server_extension(const Key& key);

// Deleting it takes other things along.
bool is_cascading(const Key& key);

}  // namespace hubtether::rules
