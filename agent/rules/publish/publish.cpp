// Keeps the followed hub's address and credentials in a Secret, and restarts its readers once per change of hub.
//
// Nothing is remembered in the process. The write that moves a Secret to another hub also gives it a new restart
// token, and a workload is due for a restart exactly while its pod template lacks that token.
#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/core/url.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace {

// On the Secret. The hub is noted beside the data, so that damage to the data is not taken for a change of hub.
constexpr const char* published_hub = "hubtether.io/published-hub";
constexpr const char* restart_token = "hubtether.io/restart-token";  // "<resourceVersion before the change> <endpoint>"

// On a pod template. One for each Secret, as a workload may read several.
std::string token_annotation(const std::string& secret) { return "restart.hubtether.io/" + as_label_value(secret); }

const std::string& token_of(const Json& workload, const std::string& secret) {
  return text_at(workload, "spec", "template", "metadata", "annotations", token_annotation(secret));
}

bool is_token_for(std::string_view token, const HubAccess& hub) {
  return same_endpoint(token.substr(token.find(' ') + 1), hub.endpoint);
}

std::string decoded(const Json& secret, const char* key) {
  return base64_decode(text_at(secret, "data", key)).value_or("");
}

// Whether a Secret that the agent has not annotated, or a missing one, left its readers on some other hub.
bool left_readers_elsewhere(const Json& secret, Inputs& inputs) {
  const HubAccess& hub = inputs.access();
  for (const char* key : {"controllerEndpoint", "endpoint"}) {  // the second is the KubeSlice chart's
    const std::string endpoint = decoded(secret, key);
    if (!endpoint.empty()) return !same_endpoint(trim(endpoint), hub.endpoint);
  }
  // Hubs may share a CA, but one hub's credential is useless on another.
  if (const std::string token = decoded(secret, "token"); !token.empty()) return trim(token) != hub.token;
  if (const std::string certificate = decoded(secret, "tls.crt"); !certificate.empty()) {
    return certificate != hub.certificate;
  }
  const auto tenure = inputs.tenure();
  return tenure && tenure->after_switch;
}

// The token that the Secret should have; empty until the first change of hub. `carried` are its workloads' tokens.
std::string next_token(const Json& secret, const std::vector<std::string>& carried, Inputs& inputs) {
  const HubAccess& hub = inputs.access();
  const std::string& version = text_at(secret, "metadata", "resourceVersion");
  const std::string fresh = (version.empty() ? "0" : version) + " " + hub.endpoint;
  const Json& notes = at(secret, "metadata", "annotations");
  if (notes.contains(published_hub)) {
    return same_endpoint(text_at(notes, published_hub), hub.endpoint) ? text_at(notes, restart_token) : fresh;
  }
  // The Secret was deleted or replaced, or is new to the agent. Its workloads know where they were last sent.
  const auto current = std::ranges::find_if(carried, [&](const auto& token) { return is_token_for(token, hub); });
  if (current != carried.end()) return *current;
  return !carried.empty() || left_readers_elsewhere(secret, inputs) ? fresh : "";
}

void set_or_erase(Json& map, const char* key, const std::string& value) {
  if (!value.empty()) map[key] = value;
  if (value.empty() && map.is_object()) map.erase(key);
}

Json with_hub(Json secret, const HubAccess& hub, const std::string& token) {
  Json& data = secret["data"];
  set_or_erase(data, "controllerEndpoint", base64_encode(hub.endpoint));
  set_or_erase(data, "ca.crt", base64_encode(hub.ca));
  set_or_erase(data, "token", base64_encode(hub.token));
  set_or_erase(data, "tls.crt", base64_encode(hub.certificate));
  set_or_erase(data, "tls.key", base64_encode(hub.key));
  set_or_erase(data, "kubeconfig", base64_encode(kubeconfig_for(hub)));
  set_or_erase(secret["metadata"]["annotations"], published_hub, hub.endpoint);
  set_or_erase(secret["metadata"]["annotations"], restart_token, token);
  return secret;
}

class Publication {
 public:
  explicit Publication(Inputs& inputs) : inputs_(inputs) {}

  void add(const PublishOptions& options) {
    std::vector<Reader*> readers;
    std::vector<std::string> carried;
    for (const Workload& workload : options.restart) {
      Reader* reader = find_reader(options.ns, workload);
      if (!reader) continue;
      readers.push_back(reader);
      if (const std::string& token = token_of(reader->live, options.secret); !token.empty()) carried.push_back(token);
    }
    const std::optional<std::string> token = publish_secret(options, carried);
    for (Reader* reader : readers) {
      reader->waits = reader->waits || !token;
      if (token && !token->empty()) {
        reader->wanted["spec"]["template"]["metadata"]["annotations"][token_annotation(options.secret)] = *token;
      }
    }
  }

  Rendering finish() && {
    for (const auto& [key, reader] : readers_) {
      if (reader.waits) continue;
      if (auto restart = edit(Side::worker, reader.live, reader.wanted, key.str())) {
        rendering_.add(std::move(*restart));
      }
    }
    return std::move(rendering_);
  }

 private:
  // A workload. However many Secrets it reads, it gets one edit, after all of them.
  struct Reader {
    Json live, wanted;
    bool waits = false;
  };

  Reader* find_reader(const std::string& ns, const Workload& workload) {
    const Key key{Side::worker, "apps", workload.kind, ns, workload.name};
    const Collection& found =
        inputs_.read({.side = Side::worker,
                      .api_version = "apps/v1",
                      .kind = workload.kind,
                      .ns = ns,
                      .name = workload.name,
                      .fields = {"/metadata/resourceVersion", "/spec/template/metadata/annotations"}});
    const Json* live = find(found, workload.name);
    if (live) return &readers_.try_emplace(key, Reader{*live, *live}).first->second;
    // Said at once, so that a misspelt name does not wait for a failover to be found.
    rendering_.sources[key.str()].fail(found.ready() ? "it does not exist, so it cannot be restarted"
                                                     : "cannot read it: " + found.error);
    return nullptr;
  }

  // The restart token, once the stored Secret is as it should be.
  std::optional<std::string> publish_secret(const PublishOptions& options, const std::vector<std::string>& carried) {
    const std::string source = Key{Side::worker, "", "Secret", options.ns, options.secret}.str();
    const Collection& found = inputs_.read(
        {.side = Side::worker, .api_version = "v1", .kind = "Secret", .ns = options.ns, .name = options.secret});
    const HubAccess& hub = inputs_.access();
    if (!found.ready() || (hub.token.empty() && hub.certificate.empty())) {
      rendering_.sources[source].fail(found.ready() ? "there is no credential for the hub"
                                                    : "cannot read it: " + found.error);
      return std::nullopt;
    }

    const Json* live = find(found, options.secret);
    const Json blank = {
        {"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"namespace", options.ns}, {"name", options.secret}}}};
    const Json& secret = live ? *live : blank;
    std::string token = next_token(secret, carried, inputs_);
    const Json wanted = with_hub(secret, hub, token);
    std::optional<Desired> write =
        live ? edit(Side::worker, *live, wanted, source) : create(Side::worker, wanted, source);
    if (!write) return token;
    rendering_.add(std::move(*write));
    return std::nullopt;
  }

  Inputs& inputs_;
  Rendering rendering_;
  std::map<Key, Reader> readers_;
};

}  // namespace

Rule publish(std::string name, const std::vector<PublishOptions>& secrets) {
  Rule rule{.name = std::move(name), .render = [secrets](Inputs& inputs) {
              Publication publication(inputs);
              for (const PublishOptions& options : secrets) publication.add(options);
              return std::move(publication).finish();
            }};
  const std::vector<std::string> edit_verbs{"get", "list", "watch", "patch"};
  for (const PublishOptions& options : secrets) {
    rule.permissions.push_back({Side::worker, "v1", "Secret", options.ns, edit_verbs, "", options.secret});
    rule.permissions.push_back(
        {Side::worker, "v1", "Secret", options.ns, {"create"}});  // RBAC cannot narrow it by name
    for (const Workload& workload : options.restart) {
      rule.permissions.push_back({Side::worker, "apps/v1", workload.kind, options.ns, edit_verbs, "", workload.name});
    }
  }
  return rule;
}

std::string kubeconfig_for(const HubAccess& access) {
  Json cluster = Json::object();
  set_or_erase(cluster, "server", access.endpoint);
  set_or_erase(cluster, "certificate-authority-data", base64_encode(access.ca));
  set_or_erase(cluster, "tls-server-name", access.tls_server_name);
  set_or_erase(cluster, "proxy-url", access.proxy_url);
  Json user = Json::object();
  set_or_erase(user, "token", access.token);
  set_or_erase(user, "client-certificate-data", base64_encode(access.certificate));
  set_or_erase(user, "client-key-data", base64_encode(access.key));

  // The names are the same for every hub, so a reader that names the context follows a switch too.
  const auto named = [](const char* field, const Json& value) {
    return Json::array({Json{{"name", "hub"}, {field, value}}});
  };
  const Json config = {{"apiVersion", "v1"},
                       {"kind", "Config"},
                       {"clusters", named("cluster", cluster)},
                       {"users", named("user", user)},
                       {"contexts", named("context", {{"cluster", "hub"}, {"user", "hub"}})},
                       {"current-context", "hub"}};
  return dump(config, 2) + "\n";
}

}  // namespace hubtether::rules
