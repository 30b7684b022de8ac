// How to reach one cluster and log in to it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hubtether/kube/token.h"
#include "hubtether/net/transport.h"

namespace hubtether::kube {

using net::Route;

// A file, which may be replaced at any time, or else the content itself.
struct Material {
  std::string file, content;
  bool empty() const { return file.empty() && content.empty(); }
  bool operator==(const Material&) const = default;
};

struct ExecPlugin {
  std::string api_version, command, install_hint;
  std::vector<std::string> args;
  std::vector<std::pair<std::string, std::string>> env;
  bool wants_cluster = false;
  std::string cluster_extension;  // JSON text, or empty
  bool operator==(const ExecPlugin&) const = default;
};

struct Login {
  Material ca;  // empty for the system's roots
  Material token, certificate, key;
  std::optional<ExecPlugin> exec;
  bool operator==(const Login&) const = default;
};

struct Access {
  Route route;
  // With a kubeconfig, `login` is empty: it is read from there when needed, so a new credential is no new config.
  std::string kubeconfig, context;
  Login login;
  std::vector<std::string> more_kubeconfigs;  // of a $KUBECONFIG list; they fill in what those before them lack
  std::optional<Renewal> renewal;             // for a command: what the agent has stored

  std::vector<std::string> kubeconfigs() const;  // all of them, in order
  Access without_login() const;
  bool operator==(const Access&) const = default;
};

struct KubeContext {
  Route route;
  Login login;
};

// Errors give the file and the line.
Result<KubeContext> read_kubeconfig(const Access& access);

// `context` may be empty, for the current one.
Result<Access> access_by_kubeconfig(const std::string& path, const std::string& context);
// `list` is a value of $KUBECONFIG: paths joined by colons. As in kubectl, a file that does not exist is passed over.
Result<Access> access_by_kubeconfig_list(std::string_view list, const std::string& context);

// The pod's service account, if this is a pod.
std::optional<Access> access_in_cluster();

}  // namespace hubtether::kube
