// The config that an update makes of the installed one.
#include <fmt/core.h>

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"
#include "sections.h"

namespace hubtether::config {
namespace {

void check_update(const Field& root) {
  const std::string why =
      "has no place in an update, which names no file and no program, and leaves this to the worker";
  refuse_keys(root, {"cluster", "worker", "listen", "log", "report", "updates"}, why);
  root.only(known_keys.at(""));
  for (const Field& hub : root["hubs"].items())
    refuse_keys(hub, {"caFile", "tokenFile", "certFile", "keyFile", "kubeconfig", "context"}, why);
  for (const Field& entry : root["publish"].items()) refuse_keys(entry, {"kubeconfigFile"}, why);
}

// A credential is only ever sent to the endpoint that it was given for.
void give_login(Hub& hub, const Update& update, const Config& installed) {
  const Url& endpoint = hub.access.route.endpoint;
  const auto given = update.logins.find(endpoint.str());
  if (given == update.logins.end() || given->second.ca.empty()) throw Mistake("the update has no CA for " + hub.name);
  const auto own =
      std::ranges::find(installed.hubs, endpoint, [](const Hub& each) { return each.access.route.endpoint; });
  if (given->second.token.empty() && own != installed.hubs.end()) {
    hub.access.login = own->access.login;
    hub.access.kubeconfig = own->access.kubeconfig;
    hub.access.context = own->access.context;
    hub.renew = own->renew;
  } else {
    hub.access.login.token = {.content = given->second.token};
  }
  hub.access.login.ca = {.content = given->second.ca};
}

Config read_update(const Field& root, const KeptUpdate& kept, const Config& installed) {
  check_update(root);
  const Update& update = kept.update;
  Config config{.record = installed.record,
                .hubs = read_hubs(root["hubs"], installed.record.name),
                .worker = installed.worker,
                .report = installed.report,
                .listen = installed.listen,
                .log_level = installed.log_level,
                .log_format = installed.log_format,
                .publish_files = installed.publish_files};
  for (Hub& hub : config.hubs) give_login(hub, update, installed);
  read_behaviour(root, config);
  // Whoever paused it on site knows something that the fleet does not.
  config.paused |= installed.paused && !(installed.updates && installed.updates->is_paused_by_fleet);
  if (update.secret_key.size() != crypto::secret_key_size) throw Mistake("the update has no key for the next one");
  config.updates = {.public_key = root.check(crypto::PublicKey::parse(update.public_key)),
                    .secret_key = {.content = base64_encode(update.secret_key)},
                    .serial = update.serial,
                    .fleet_digest = update.fleet_digest,
                    .taken = {{kept.hub, kept.taken_at, update.receipt}}};
  return config;
}

}  // namespace

// The serial may be in quotes, as Helm would write so long a number with an exponent.
std::optional<Updates> read_updates(const Field& field, const Record& record) {
  if (!field) return std::nullopt;
  field.only(known_keys.at("updates"));
  if (record.ns.empty() || record.name.empty()) field.refuse("needs cluster.namespace and cluster.name");
  const Field key = field["publicKey"].required();
  const auto serial = parse_unsigned(field["serial"].text("0"));
  if (!serial || *serial > max_serial) field["serial"].refuse(fmt::format("expected a number up to {}", max_serial));
  return Updates{.public_key = key.check(crypto::PublicKey::parse(key.text())),
                 .secret_key = {.file = field["keyFile"].path(update_key_file)},
                 .serial = *serial,
                 .fleet_digest = field["fleetDigest"].text(),
                 .is_paused_by_fleet = field["pausedByFleet"].flag()};
}

Result<std::string> Updates::read_secret_key() const {
  const auto text = secret_key.file.empty() ? secret_key.content : read_file(secret_key.file);
  if (!text) return fail("updates.keyFile", text.error());
  std::string key = base64_decode(*text).value_or("");
  if (key.size() != crypto::secret_key_size)
    return fail(secret_key.file + " does not hold the key that `hubtether fleet enroll` wrote");
  return key;
}

UpdateStatus Updates::status() const {
  UpdateStatus status{.serial = serial, .key_id = public_key.id(), .fleet_digest = fleet_digest};
  if (taken) std::tie(status.hub, status.taken_at, status.receipt) = std::tie(taken->hub, taken->at, taken->receipt);
  return status;
}

bool Config::is_superseded_by(const Update& update) const {
  return update.worker == update_address(record.ns, record.name) && update.serial > (updates ? updates->serial : 0);
}

Result<Config> with_update(const Config& installed, const KeptUpdate& kept) {
  if (!installed.is_superseded_by(kept.update)) return installed;
  return read_yaml("update", dump_for_yaml(kept.update.config),
                   [&](const Field& root) { return read_update(root, kept, installed); });
}

}  // namespace hubtether::config
