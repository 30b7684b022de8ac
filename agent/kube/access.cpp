#include "hubtether/kube/access.h"

#include <algorithm>
#include <filesystem>
#include <list>

#include "hubtether/core/field.h"
#include "hubtether/core/file.h"
#include "hubtether/core/text.h"

namespace hubtether::kube {
namespace {

// Of several files, the first that has an entry of some name, or a current context, wins.
using Kubeconfigs = std::vector<Field>;

std::vector<Field> entries_of(const Kubeconfigs& files, const std::string& what) {
  std::vector<Field> entries;
  for (const Field& file : files) std::ranges::move(file[what + "s"].items(), std::back_inserter(entries));
  return entries;
}

// The entry called `name` in the list of clusters, users or contexts.
Field named_entry(const Kubeconfigs& files, const std::string& what, const std::string& name) {
  std::vector<std::string> names;
  for (const Field& entry : entries_of(files, what)) {
    if (names.emplace_back(entry["name"].text()) == name) return entry[what];
  }
  files[0][what + "s"].refuse("has no " + what + " \"" + name + "\"; it has " +
                              (names.empty() ? "none" : join(names, ", ")));
}

std::string current_context(const Kubeconfigs& files) {
  for (const Field& file : files) {
    if (std::string name = file["current-context"].text(); !name.empty()) return name;
  }
  const auto contexts = entries_of(files, "context");
  if (contexts.size() != 1) files[0]["current-context"].refuse("is not set; choose a context with `context`");
  return contexts[0]["name"].required().text();
}

Material embedded_or_file(const Field& parent, const std::string& key) {
  const Field embedded = parent[key + "-data"];
  if (embedded.text().empty()) return {.file = parent[key].path()};
  auto content = base64_decode(embedded.text());
  if (!content) embedded.refuse("is not base64");
  return {.content = std::move(*content)};
}

ExecPlugin read_exec(const Field& exec, const Field& cluster) {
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
  if (!plugin.wants_cluster) return plugin;
  for (const Field& entry : cluster["extensions"].items()) {
    if (entry["name"].text() == "client.authentication.k8s.io/exec") {
      plugin.cluster_extension = dump(entry["extension"].value());
    }
  }
  return plugin;
}

// As in client-go, an empty text is the same as none.
void read_user(const Field& user, const Field& cluster, Login& login) {
  if (user["auth-provider"]) user["auth-provider"].refuse("is not supported; use an exec plugin");
  if (!user["password"].text().empty()) {
    user["password"].refuse("is not supported; use a token or a client certificate");
  }
  if (!user["as"].text().empty()) user["as"].refuse("impersonation is not supported");
  login.token.file = user["tokenFile"].path();
  if (login.token.empty()) login.token.content = trim(user["token"].text());
  login.certificate = embedded_or_file(user, "client-certificate");
  login.key = embedded_or_file(user, "client-key");
  if (login.certificate.empty() != login.key.empty()) user.refuse("a client certificate and its key go together");
  // client-go runs a plugin only for a user who has no other credential.
  if (user["exec"] && login.token.empty() && login.certificate.empty()) login.exec = read_exec(user["exec"], cluster);
}

KubeContext read_context(const Kubeconfigs& files, const std::string& name) {
  const Field context = named_entry(files, "context", name.empty() ? current_context(files) : name);
  const Field cluster = named_entry(files, "cluster", context["cluster"].required().text());
  if (const Field insecure = cluster["insecure-skip-tls-verify"]; insecure.flag()) {
    insecure.refuse("is not supported; give certificate-authority instead");
  }
  KubeContext result{.route = {.endpoint = cluster["server"].endpoint(),
                               .tls_server_name = cluster["tls-server-name"].text(),
                               .proxy = cluster["proxy-url"].proxy()},
                     .login = {.ca = embedded_or_file(cluster, "certificate-authority")}};
  if (const std::string user = context["user"].text(); !user.empty()) {
    read_user(named_entry(files, "user", user), cluster, result.login);
  }
  return result;
}

Result<Access> with_route(Access access) {
  auto context = read_kubeconfig(access);
  if (!context) return fail(context.error());
  access.route = std::move(context->route);
  return access;
}

}  // namespace

std::vector<std::string> Access::kubeconfigs() const {
  std::vector<std::string> all = more_kubeconfigs;
  if (!kubeconfig.empty()) all.insert(all.begin(), kubeconfig);
  return all;
}

Access Access::without_login() const {
  Access rest = *this;
  rest.login = {};
  return rest;
}

Result<KubeContext> read_kubeconfig(const Access& access) {
  const std::vector<std::string> paths = access.kubeconfigs();
  std::list<YamlNode> trees;  // `files` point into these
  Kubeconfigs files;
  for (const std::string& path : paths) {
    const auto content = read_file(path, max_yaml_bytes);
    if (!content) return fail(content.error());
    auto tree = parse_yaml_tree(*content);
    if (!tree) return fail(path + ":" + tree.error().message);
    if (tree->kind != YamlNode::Kind::null) files.emplace_back(path, trees.emplace_back(std::move(*tree)));
  }
  if (files.empty()) return fail(access.kubeconfig + ":1: the file is empty");
  try {
    return read_context(files, access.context);
  } catch (const Mistake& mistake) {
    return fail(mistake.what());
  }
}

Result<Access> access_by_kubeconfig(const std::string& path, const std::string& context) {
  return with_route({.kubeconfig = path, .context = context});
}

Result<Access> access_by_kubeconfig_list(std::string_view list, const std::string& context) {
  Access access{.context = context};
  for (const std::string_view path : split(list, ':')) {
    std::error_code unreadable;  // then reading it says why
    if (!std::filesystem::exists(path, unreadable) && !unreadable) continue;
    (access.kubeconfig.empty() ? access.kubeconfig : access.more_kubeconfigs.emplace_back()) = path;
  }
  if (access.kubeconfig.empty()) return fail("names no file that exists: " + std::string(list));
  return with_route(std::move(access));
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
