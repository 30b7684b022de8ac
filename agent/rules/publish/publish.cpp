// Keeps the followed hub's address and credentials in a Secret, and restarts its readers when they would break.
//
// Nothing is remembered in the process. The write that gives a Secret such a change also gives it a new restart
// token, and a workload is due for a restart exactly while its pod template lacks that token.
#include "publish.h"

#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/core/url.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace {

using namespace publish_rule;

// Annotations on the Secret. The hub is recorded here, so that an edit of the data does not look like a switch.
constexpr const char* published_hub = "hubtether.io/published-hub";
constexpr const char* restart_token = "hubtether.io/restart-token";  // "<resourceVersion before the change> <endpoint>"
constexpr const char* credential_token = "hubtether.io/credential-token";  // "<resourceVersion before the change>"

// Each is empty until it is first needed.
struct RestartTokens {
  std::string all, copies;  // for every workload; for those that may have a copy of the credential
};

bool is_token_for(std::string_view token, const HubAccess& hub) {
  return same_endpoint(token.substr(token.find(' ') + 1), hub.endpoint);
}

std::string decoded(const Json& secret, const char* key) {
  return base64_decode(text_at(secret, "data", key)).value_or("");
}

// For a Secret that is missing or lacks the agent's annotations: whether its readers still use another hub.
bool left_readers_elsewhere(const Json& secret, Inputs& inputs) {
  const HubAccess& hub = inputs.access();
  for (const char* key : {"controllerEndpoint", "endpoint"}) {  // the second is the KubeSlice chart's
    const std::string endpoint = decoded(secret, key);
    if (!endpoint.empty()) return !same_endpoint(trim(endpoint), hub.endpoint);
  }
  // Hubs may share a CA, but never a credential, so compare that.
  if (const std::string token = decoded(secret, "token"); !token.empty()) return trim(token) != hub.token;
  if (const std::string certificate = decoded(secret, "tls.crt"); !certificate.empty()) {
    return certificate != hub.certificate;
  }
  const auto term = inputs.term();
  return term && term->after_switch;
}

// The restart token for all workloads, which changes when the hub does. `carried` are their current tokens.
std::string token_for_hub(const Json& secret, const std::vector<std::string>& carried, const std::string& fresh,
                          Inputs& inputs) {
  const HubAccess& hub = inputs.access();
  const Json& notes = at(secret, "metadata", "annotations");
  if (notes.contains(published_hub)) {
    return same_endpoint(text_at(notes, published_hub), hub.endpoint) ? text_at(notes, restart_token) : fresh;
  }
  // The Secret was deleted or replaced, or is new to the agent. The workloads' tokens name the hub that they use.
  const auto current = std::ranges::find_if(carried, [&](const auto& token) { return is_token_for(token, hub); });
  if (current != carried.end()) return *current;
  return !carried.empty() || left_readers_elsewhere(secret, inputs) ? fresh : "";
}

RestartTokens next_tokens(const Json& secret, const std::vector<std::string>& carried, Inputs& inputs) {
  const HubAccess& hub = inputs.access();
  const std::string version = version_of(secret).empty() ? "0" : version_of(secret);
  const std::string fresh = version + " " + hub.endpoint;
  const Json& notes = at(secret, "metadata", "annotations");
  RestartTokens tokens{token_for_hub(secret, carried, fresh, inputs), text_at(notes, credential_token)};

  // The kubeconfig shows what was last published, even when Helm has put its own token and CA back beside it.
  const std::optional<HubAccess> before = access_in(decoded(secret, "kubeconfig"));
  if (!before || !notes.contains(published_hub) || !same_endpoint(before->endpoint, hub.endpoint)) return tokens;
  const Breaks breaks = what_breaks(*before, hub);
  if (breaks == Breaks::all) tokens.all = fresh;
  if (breaks == Breaks::copies) tokens.copies = version;
  return tokens;
}

Json with_hub(Json secret, const HubAccess& hub, const RestartTokens& tokens) {
  Json& data = secret["data"];
  set_or_erase(data, "controllerEndpoint", base64_encode(hub.endpoint));
  set_or_erase(data, "ca.crt", base64_encode(hub.ca));
  set_or_erase(data, "token", base64_encode(hub.token));
  set_or_erase(data, "tls.crt", base64_encode(hub.certificate));
  set_or_erase(data, "tls.key", base64_encode(hub.key));
  set_or_erase(data, "kubeconfig", base64_encode(kubeconfig_for(hub)));
  set_or_erase(secret["metadata"]["annotations"], published_hub, hub.endpoint);
  set_or_erase(secret["metadata"]["annotations"], restart_token, tokens.all);
  set_or_erase(secret["metadata"]["annotations"], credential_token, tokens.copies);
  return secret;
}

class Publication {
 public:
  explicit Publication(Inputs& inputs) : inputs_(inputs) {}

  void add(const PublishOptions& options) {
    // On a pod template. One for each Secret, as a workload may read several.
    const std::string annotation = "restart.hubtether.io/" + as_label_value(options.secret);
    std::vector<Reader*> readers;
    std::vector<std::string> carried;
    for (const Workload& workload : options.restart) {
      Reader* reader = find_reader(options.ns, workload);
      if (!reader) continue;
      readers.push_back(reader);
      const std::string& token = text_at(reader->live, "spec", "template", "metadata", "annotations", annotation);
      if (!token.empty()) carried.push_back(token);
    }
    const std::optional<RestartTokens> tokens = publish_secret(options, carried);
    for (Reader* reader : readers) {
      reader->waits = reader->waits || !tokens;
      if (!tokens) continue;
      reader->annotate(annotation, tokens->all);
      if (may_copy_credential(at(reader->live, "spec", "template", "spec"), options.secret)) {
        reader->annotate("credential." + annotation, tokens->copies);
      }
    }
  }

  Rendering finish() && {
    for (const auto& [key, reader] : readers_) {
      if (reader.waits) continue;
      if (auto restart = edit(Side::worker, reader.live, reader.wanted, key.str())) rendering_.add(std::move(*restart));
    }
    return std::move(rendering_);
  }

 private:
  // A workload. However many Secrets it reads, it gets one edit, after all of them.
  struct Reader {
    Json live, wanted;
    bool waits = false;

    void annotate(const std::string& key, const std::string& token) {
      if (!token.empty()) wanted["spec"]["template"]["metadata"]["annotations"][key] = token;
    }
  };

  Reader* find_reader(const std::string& ns, const Workload& workload) {
    const Key key{Side::worker, "apps", workload.kind, ns, workload.name};
    const Collection& found = inputs_.read({.side = Side::worker,
                                            .api_version = "apps/v1",
                                            .kind = workload.kind,
                                            .ns = ns,
                                            .name = workload.name,
                                            .fields = {"/metadata/resourceVersion", "/spec/template"}});
    const Json* live = find(found, workload.name);
    if (live) return &readers_.try_emplace(key, Reader{*live, *live}).first->second;
    // Reported now, so that a misspelt name is found before a failover.
    rendering_.sources[key.str()].fail(found.ready() ? "it does not exist, so it cannot be restarted"
                                                     : "cannot read it: " + found.error);
    return nullptr;
  }

  // The restart tokens, once the stored Secret is as it should be.
  std::optional<RestartTokens> publish_secret(const PublishOptions& options, const std::vector<std::string>& carried) {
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
    RestartTokens tokens = next_tokens(secret, carried, inputs_);
    const Json wanted = with_hub(secret, hub, tokens);
    std::optional<Desired> write =
        live ? edit(Side::worker, *live, wanted, source) : create(Side::worker, wanted, source);
    if (!write) return tokens;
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

}  // namespace hubtether::rules
