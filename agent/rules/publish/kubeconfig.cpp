// The published kubeconfig: writing it, and reading it back.
#include "hubtether/core/text.h"
#include "hubtether/rules/catalog.h"
#include "publish.h"

namespace hubtether::rules {

std::string kubeconfig_for(const HubAccess& access, const std::string& token_file, const std::string& name) {
  using publish_rule::set_or_erase;
  Json cluster = Json::object();
  set_or_erase(cluster, "server", access.endpoint);
  set_or_erase(cluster, "certificate-authority-data", base64_encode(access.ca));
  set_or_erase(cluster, "tls-server-name", access.tls_server_name);
  set_or_erase(cluster, "proxy-url", access.proxy_url);
  Json user = Json::object();
  set_or_erase(user, "token", access.token);
  set_or_erase(user, "tokenFile", token_file);
  set_or_erase(user, "client-certificate-data", base64_encode(access.certificate));
  set_or_erase(user, "client-key-data", base64_encode(access.key));

  // The names are the same for every hub, so a reader that names the context follows a switch too.
  const auto named = [&](const char* field, const Json& value) {
    return Json::array({Json{{"name", name}, {field, value}}});
  };
  const Json config = {{"apiVersion", "v1"},
                       {"kind", "Config"},
                       {"clusters", named("cluster", cluster)},
                       {"users", named("user", user)},
                       {"contexts", named("context", {{"cluster", name}, {"user", name}})},
                       {"current-context", name}};
  return dump(config, 2) + "\n";
}

std::optional<HubAccess> publish_rule::access_in(const std::string& kubeconfig) {
  const Json config = parse_json(kubeconfig).value_or(Json());
  const auto& clusters = elements(at(config, "clusters"));
  const auto& users = elements(at(config, "users"));
  if (clusters.size() != 1 || users.size() != 1) return std::nullopt;
  const Json& cluster = at(clusters[0], "cluster");
  const Json& user = at(users[0], "user");
  const auto data = [](const Json& map, const char* key) { return base64_decode(text_at(map, key)).value_or(""); };
  return HubAccess{.endpoint = text_at(cluster, "server"),
                   .ca = data(cluster, "certificate-authority-data"),
                   .token = text_at(user, "token"),
                   .certificate = data(user, "client-certificate-data"),
                   .key = data(user, "client-key-data"),
                   .tls_server_name = text_at(cluster, "tls-server-name"),
                   .proxy_url = text_at(cluster, "proxy-url")};
}

}  // namespace hubtether::rules
