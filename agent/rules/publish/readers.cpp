// What a program that reads the published Secret notices by itself. client-go rereads a token file and a client
// certificate's files. It reads a kubeconfig once, and before 1.36 a CA file too.
#include <algorithm>
#include <set>

#include "hubtether/core/text.h"
#include "publish.h"

namespace hubtether::rules::publish_rule {
namespace {

// Without what does not matter in PEM: order, line breaks and comments.
std::set<std::string> certificates_of(std::string_view bundle) {
  std::set<std::string> certificates;
  std::string body;
  for (const std::string_view untrimmed : split(bundle, '\n')) {
    const std::string_view line = trim(untrimmed);
    if (line.starts_with("-----END")) certificates.insert(body);
    body += line;
    if (line.starts_with("-----")) body.clear();
  }
  return certificates;
}

// An empty bundle stands for the system's roots.
bool trusts_more(const std::string& bundle, const std::string& before) {
  return bundle.empty() != before.empty() || !std::ranges::includes(certificates_of(before), certificates_of(bundle));
}

bool is_credential_key(std::string_view key) { return key == "token" || key == "tls.crt" || key == "tls.key"; }

// The keys of `secret` that a volume shows. With no `items`, those include the kubeconfig.
std::set<std::string> keys_in(const Json& volume, const std::string& secret) {
  std::set<std::string> keys;
  const auto add = [&](const Json& source, const char* name_field) {
    if (text_at(source, name_field) != secret) return;
    if (is_blank(at(source, "items"))) keys.insert("kubeconfig");
    for (const Json& item : elements(at(source, "items"))) keys.insert(text_at(item, "key"));
  };
  add(at(volume, "secret"), "secretName");
  for (const Json& source : elements(at(volume, "projected", "sources"))) add(at(source, "secret"), "name");
  return keys;
}

// The kubelet updates neither a variable nor a mount with a subPath.
bool gets_a_copy(const Json& container, const std::string& secret, const std::set<std::string>& credential_volumes) {
  const auto takes_key = [&](const Json& variable) {
    const Json& source = at(variable, "valueFrom", "secretKeyRef");
    const std::string& key = text_at(source, "key");
    return text_at(source, "name") == secret && (key == "kubeconfig" || is_credential_key(key));
  };
  const auto takes_all = [&](const Json& source) { return text_at(source, "secretRef", "name") == secret; };
  const auto is_fixed = [&](const Json& mount) {
    return credential_volumes.contains(text_at(mount, "name")) &&
           (mount.contains("subPath") || mount.contains("subPathExpr"));
  };
  return std::ranges::any_of(elements(at(container, "env")), takes_key) ||
         std::ranges::any_of(elements(at(container, "envFrom")), takes_all) ||
         std::ranges::any_of(elements(at(container, "volumeMounts")), is_fixed);
}

}  // namespace

Breaks what_breaks(const HubAccess& before, const HubAccess& after) {
  const bool credential_removed =
      (after.token.empty() && !before.token.empty()) || (after.certificate.empty() && !before.certificate.empty());
  if (credential_removed || trusts_more(after.ca, before.ca)) return Breaks::all;
  const auto copied = [](const HubAccess& hub) {
    return std::tie(hub.token, hub.certificate, hub.key, hub.tls_server_name, hub.proxy_url);
  };
  return copied(before) == copied(after) ? Breaks::none : Breaks::copies;
}

bool may_copy_credential(const Json& pod_spec, const std::string& secret) {
  std::set<std::string> credential_volumes;
  for (const Json& volume : elements(at(pod_spec, "volumes"))) {
    const std::set<std::string> keys = keys_in(volume, secret);
    if (keys.contains("kubeconfig")) return true;
    if (std::ranges::any_of(keys, is_credential_key)) credential_volumes.insert(text_at(volume, "name"));
  }
  const auto has_copy = [&](const Json& container) { return gets_a_copy(container, secret, credential_volumes); };
  for (const char* list : {"initContainers", "containers"}) {
    if (std::ranges::any_of(elements(at(pod_spec, list)), has_copy)) return true;
  }
  return credential_volumes.empty();  // then it reads the Secret from the API
}

}  // namespace hubtether::rules::publish_rule
