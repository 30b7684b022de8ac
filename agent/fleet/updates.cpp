#include "hubtether/fleet/updates.h"

#include <fmt/core.h>

#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/fleet/enrollment.h"
#include "hubtether/hub/signed_update.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::fleet {
namespace {

// Without what stays the worker's own business.
Json fleets_part_of(Json document) {
  for (const char* key : {"cluster", "worker", "listen", "log", "report"}) document.erase(key);
  Json::array_t published = elements(at(document, "publish"));
  for (Json& entry : published) entry.erase("kubeconfigFile");
  std::erase_if(published, is_blank);
  document["publish"] = published;
  return document;
}

// As the agent recognises a hub: by its endpoint, or else by its name.
const election::Hub* counterpart(const election::Hub& hub, const std::vector<election::Hub>& others) {
  auto found = std::ranges::find(others, hub.endpoint, &election::Hub::endpoint);
  if (found == others.end()) found = std::ranges::find(others, hub.name, &election::Hub::name);
  return found == others.end() ? nullptr : &*found;
}

Serial serial_at(WallTime time) { return static_cast<Serial>((time - WallTime{}) / 1ms); }
Serial if_credible(Serial reported, WallTime now) { return reported <= serial_at(now + 24h) ? reported : 0; }

}  // namespace

bool FleetKeys::has(const std::string& key_id) const {
  return current.public_key().id() == key_id || (old && old->public_key().id() == key_id);
}

FleetKeys FleetKeys::needed_by(const Member& member) const {
  const bool has_current = member.updates() && member.updates()->key_id == current.public_key().id();
  return has_current ? FleetKeys{current} : *this;
}

Result<Serial> next_serial(Serial highest_known, WallTime now) {
  if (highest_known >= max_serial) return fail("its serial cannot go higher; remove it, and enroll it again");
  return std::max(highest_known + 1, serial_at(now));
}

Serial reported_serial(const Member& member, WallTime now) {
  return member.updates() ? if_credible(member.updates()->serial, now) : 0;
}

Serial reported_generation(const Member& member, WallTime now) {
  if (!member.latest || member.latest->report.hubs.empty()) return 0;
  return if_credible(std::ranges::max(member.latest->report.hubs, {}, &hub::WorkerReport::Hub::generation).generation,
                     now);
}

bool has_missed_a_rotation(const Member& member) {
  return member.latest &&
         std::ranges::adjacent_find(member.latest->report.hubs, std::not_equal_to(),
                                    &hub::WorkerReport::Hub::generation) != member.latest->report.hubs.end();
}

std::string digest_of(const FleetFile& file) {
  Json document = fleets_part_of(file.document_for(std::string(config::worker_variable)));
  Json routes = Json::object();
  for (Json hub : elements(at(document, "hubs"))) {
    const std::string name = dump(at(hub, "name"));
    for (const char* key : {"name", "endpoint", "identity", "caFile"}) hub.erase(key);
    if (const auto proxy = parse_proxy_url(text_at(hub, "proxyURL")))
      hub["proxyURL"] = proxy->str();  // a digest would let anyone test guesses of its password
    if (!hub.empty()) routes[name] = std::move(hub);
  }
  document["hubs"] = std::move(routes);
  return Digest::of(dump(document)).hex().substr(0, 16);
}

Update make_update(const FleetFile& file, const config::Config& config, const std::vector<rules::HubAccess>& hubs,
                   Serial serial, const crypto::SigningKey& key, Serial salt) {
  const std::string worker = update_address(config.record.ns, config.record.name);
  Update update{.worker = worker,
                .serial = serial,
                .config = fleets_part_of(common_config(file, config, hubs)),
                .public_key = key.public_key().str(),
                .secret_key = hub::secret_key_for(worker, key, salt),
                .fleet_digest = digest_of(file),
                .receipt = base64_encode(crypto::random_bytes(12))};
  for (std::size_t hub = 0; hub < hubs.size(); ++hub)
    update.logins[config.hubs[hub].access.route.endpoint.str()] = {hubs[hub].ca, hubs[hub].token};
  return update;
}

Result<Json> update_secret(const FleetFile& file, const config::Record& record, const Update& update,
                           const FleetKeys& keys, Serial salt) {
  if (const std::size_t size = dump(update.to_json()).size(); size > hub::max_update_size)
    return fail(fmt::format("its update has {} KiB with the CAs, past the limit of {}", size >> 10U,
                            hub::max_update_size >> 10U));
  std::vector copies{hub::SignedUpdate::seal(update, keys.current, salt)};
  if (keys.old) copies.push_back(hub::SignedUpdate::seal(update, *keys.old, salt));
  Json secret = update_object(record);
  secret["metadata"]["labels"][marks::enrolled_label] = file.enrollment_of(record.name);
  secret["metadata"]["annotations"][marks::serial] = std::to_string(update.serial);
  secret["data"] = hub::update_data(copies);
  return secret;
}

std::vector<std::string> changes_for(const hub::WorkerReport& report, const Target& target) {
  std::vector<std::string> changes;
  std::vector<election::Hub> present;
  for (const hub::WorkerReport::Hub& hub : report.hubs) {
    present.push_back(hub.settings);
    if (counterpart(hub.settings, target.settings.hubs) == nullptr) changes.push_back("drop " + hub.settings.name);
  }
  for (const election::Hub& hub : target.settings.hubs) {
    const election::Hub* had = counterpart(hub, present);
    if (had == nullptr || *had != hub) changes.push_back((had == nullptr ? "add " : "change ") + hub.name);
    const auto authorities = target.authorities.find(hub.name);
    if (had != nullptr && authorities != target.authorities.end() &&
        !std::ranges::is_permutation(authorities->second, report.hubs[had - present.data()].authorities))
      changes.push_back("other CAs for " + hub.name);
  }
  if (report.updates && report.updates->fleet_digest != target.digest)
    changes.emplace_back("other rules, timers or routes");
  return changes;
}

bool awaits_update(const Member& member, const FleetFile& file) {
  return member.updates() && member.updates()->fleet_digest != digest_of(file);
}

std::string hub_lost_by_files(const Member& member, const config::Config& config,
                              const std::vector<rules::HubAccess>& hubs, Serial generation) {
  if (!member.updates() || !member.updates()->taken_at) return "";
  for (std::size_t hub = 0; hub < hubs.size(); ++hub) {
    const hub::WorkerReport::Hub* used = member.latest->report.find_hub(config.hubs[hub].name);
    if (used == nullptr) continue;
    const std::string& token = hubs[hub].token;
    if (token.empty() || rbac::generation_of_token(config, token) < std::min(used->generation, generation))
      return used->settings.name;
  }
  return "";
}

std::string obstacle_to_update(const Member& member, const FleetFile& file, const FleetKeys& keys,
                               const std::vector<std::size_t>& answering) {
  if (!member.latest) return "";
  const hub::WorkerReport& report = member.latest->report;
  if (!report.updates) return "it has no key for updates; upgrade its agent, enroll it again, and install the files";
  if (!keys.has(report.updates->key_id))
    return fmt::format("it trusts the key {}, and this is {}; find that key, or enroll it again and install the files",
                       report.updates->key_id, keys.current.public_key().id());
  const election::Settings settings = file.common().election_settings();
  const auto followed = followed_by(member, settings);
  const hub::WorkerReport::Hub* elected = report.find_hub(report.elected);
  if (!followed && elected != nullptr && counterpart(elected->settings, settings.hubs) == nullptr)
    return "it follows " + report.elected + ", which the fleet file lacks; promote another hub first";
  // With a new record, it would follow a hub that may have been rebuilt empty.
  if (followed && file.hub_kind() != HubKind::hive && std::ranges::count(answering, followed->hub) > 0 &&
      !member.records.contains(followed->hub))
    return "it follows " + settings.hubs[followed->hub].name +
           ", which has lost its record; promote another hub first, or finish `fleet remove`";
  return "";
}

}  // namespace hubtether::fleet
