// What one command works with: a connection to each of the config's clusters, and a way to tell the operator.
#pragma once

#include <deque>

#include "hubtether/admin/cluster.h"

namespace hubtether::admin {

// A `progress` line replaces the one before it.
enum class Notice { step, progress, note, warning, error };
using Narrator = std::function<void(Notice, const std::string&)>;

// By hub, instead of the config's access. An error leaves that hub out.
using HubLogins = std::map<std::size_t, Result<kube::Access>>;

// Nothing is dialled until it is used. Close `scope` before it goes.
struct Session {
  Session(const config::Config& its_config, const HubLogins& logins, Narrator narrator);

  // Each is told at once, and kept for the command's result.
  void warn(const std::string& message) { tell(Notice::warning, warnings.emplace_back(message)); }
  void error(const std::string& message) { tell(Notice::error, errors.emplace_back(message)); }

  // The config's CA bundle for that hub, or else that of the login.
  Result<std::string> ca_for_workers(std::size_t hub);

  const config::Config& config;
  Narrator tell;
  Scope scope;
  std::deque<Cluster> hubs;
  std::optional<Cluster> worker;
  std::vector<std::string> warnings, errors;
};

}  // namespace hubtether::admin
