#include "hubtether/kube/access.h"

#include "hubtether/core/field.h"
#include "hubtether/core/file.h"
#include "hubtether/core/text.h"

namespace hubtether::kube {
namespace {

// The entry called `name` in the list of clusters, users or contexts.
Field named_entry(const Field& root, const std::string& what, const std::string& name) {
  const Field list = root[what + "s"];
  std::vector<std::string> names;
  for (const Field& entry : list.items()) {
    if (names.emplace_back(entry["name"].text()) == name) return entry[what];
  }
  list.refuse("has no " + what + " \"" + name + "\"; it has " + (names.empty() ? "none" : join(names, ", ")));
}

Material embedded_or_file(const Field& parent, const std::string& key) {
  const Field embedded = parent[key + "-data"];
  if (embedded.text().empty()) return {.file = parent[key].path()};
  auto content = base64_decode(embedded.text());
  if (!content) embedded.refuse("is not base64");
  return {.content = std::move(*content)};
}

ExecPlugin read_exec(const Field& exec) {
  const Field command = exec["command"].required();
  ExecPlugin plugin{.api_version = exec["apiVersion"].required().text(),
                    .command = command.text().find('/') == std::string::npos ? command.text() : command.path(),
                    .install_hint = exec["installHint"].text(),
                    .wants_cluster = exec["provideClusterInfo"].flag()};
  if (exec["interactiveMode"].text() == "Always") exec["interactiveMode"].refuse("a daemon has no terminal");
  for (const Field& arg : exec["args"].items()) plugin.args.push_back(arg.text());
  for (const Field& variable : exec["env"].items()) {
    plugin.env.emplace_back(variable["name"].required().text(), variable["value"].text());
  }
  return plugin;
}

void read_user(const Field& user, Login& login) {
  if (user["auth-provider"]) user["auth-provider"].refuse("is not supported; use an exec plugin");
  if (user["password"]) user["password"].refuse("is not supported; use a token or a client certificate");
  if (user["as"]) user["as"].refuse("impersonation is not supported");
  login.token = user["tokenFile"] ? Material{.file = user["tokenFile"].path()} : Material{"", user["token"].text()};
  login.certificate = embedded_or_file(user, "client-certificate");
  login.key = embedded_or_file(user, "client-key");
  if (login.certificate.empty() != login.key.empty()) user.refuse("a client certificate and its key go together");
  if (user["exec"]) login.exec = read_exec(user["exec"]);
}

KubeContext read_context(const Field& root, std::string name) {
  if (name.empty()) name = root["current-context"].text();
  if (const auto contexts = root["contexts"].items(); name.empty() && contexts.size() == 1) {
    name = contexts[0]["name"].text();
  }
  if (name.empty()) root["current-context"].refuse("is not set; choose a context with `context`");
  const Field context = named_entry(root, "context", name);
  const Field cluster = named_entry(root, "cluster", context["cluster"].required().text());
  if (const Field insecure = cluster["insecure-skip-tls-verify"]; insecure.flag()) {
    insecure.refuse("is not supported; give certificate-authority instead");
  }
  KubeContext result{.route = {.endpoint = cluster["server"].endpoint(),
                               .tls_server_name = cluster["tls-server-name"].text(),
                               .proxy = cluster["proxy-url"].proxy()},
                     .login = {.ca = embedded_or_file(cluster, "certificate-authority")}};
  if (const std::string user = context["user"].text(); !user.empty()) {
    read_user(named_entry(root, "user", user), result.login);
  }
  return result;
}

}  // namespace

Result<KubeContext> read_kubeconfig(const std::string& path, const std::string& context) {
  const auto content = read_file(path, max_yaml_bytes);
  if (!content) return fail(content.error());
  return read_yaml(path, *content, [&](const Field& root) { return read_context(root, context); });
}

Result<Access> access_by_kubeconfig(const std::string& path, const std::string& context) {
  return read_kubeconfig(path, context).map([&](const KubeContext& read) { return Access{read.route, path, context}; });
}

std::optional<Access> access_in_cluster() {
  const std::string host = environment("KUBERNETES_SERVICE_HOST");
  const auto port = parse_unsigned(environment("KUBERNETES_SERVICE_PORT")).value_or(443);
  auto endpoint = parse_url("https://" + HostPort{host, static_cast<std::uint16_t>(port)}.str());
  if (!endpoint) return std::nullopt;
  const std::string mount = "/var/run/secrets/kubernetes.io/serviceaccount/";
  return Access{.route = {.endpoint = std::move(*endpoint)},
                .login = {.ca = {.file = mount + "ca.crt"}, .token = {.file = mount + "token"}}};
}

}  // namespace hubtether::kube
