#include "hubtether/core/update.h"

#include <fmt/core.h>

#include "hubtether/core/text.h"

namespace hubtether {

Serial serial_in(const Json& number_or_digits) {
  const auto serial = parse_unsigned(text(number_or_digits)).value_or(static_cast<Serial>(integer(number_or_digits)));
  return serial <= max_serial ? serial : 0;
}

Json Update::to_json() const {
  Json json = {{"worker", worker},
               {"serial", serial},
               {"config", config},
               {"logins", Json::object()},
               {"publicKey", public_key},
               {"secretKey", base64_encode(secret_key)},
               {"fleetDigest", fleet_digest},
               {"receipt", receipt}};
  for (const auto& [endpoint, login] : logins) json["logins"][endpoint] = {{"ca", login.ca}, {"token", login.token}};
  return json;
}

Update Update::from_json(const Json& json) {
  Update update{.worker = text_at(json, "worker"),
                .serial = serial_in(at(json, "serial")),
                .config = at(json, "config"),
                .public_key = text_at(json, "publicKey"),
                .secret_key = base64_decode(text_at(json, "secretKey")).value_or(""),
                .fleet_digest = text_at(json, "fleetDigest"),
                .receipt = text_at(json, "receipt")};
  for (const auto& [endpoint, login] : members(at(json, "logins")))
    update.logins[endpoint] = {text_at(login, "ca"), text_at(login, "token")};
  return update;
}

std::string UpdateStatus::origin() const {
  if (!taken_at) return fmt::format("serial {}, from the config file", serial);
  return fmt::format("serial {}, an update that came through {} at {}", serial, hub, format_time(*taken_at));
}

Json UpdateStatus::to_json() const {
  const auto or_null = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  return {{"serial", serial},
          {"source", taken_at ? "update" : "file"},
          {"hub", or_null(hub)},
          {"takenAt", taken_at ? Json(format_time(*taken_at)) : Json()},
          {"keyId", key_id},
          {"fleetDigest", or_null(fleet_digest)},
          {"receipt", or_null(receipt)},
          {"refusedSerial", refused_serial > 0 ? Json(refused_serial) : Json()},
          {"refusal", or_null(refusal)}};
}

std::optional<UpdateStatus> UpdateStatus::from_json(const Json& json) {
  if (!json.is_object()) return std::nullopt;
  const auto cut = [&](const char* key, std::size_t most = 63) { return shorten(text_at(json, key), most); };
  return UpdateStatus{.serial = serial_in(at(json, "serial")),
                      .key_id = cut("keyId"),
                      .fleet_digest = cut("fleetDigest"),
                      .hub = cut("hub"),
                      .receipt = cut("receipt"),
                      .taken_at = parse_time(text_at(json, "takenAt")),
                      .refused_serial = serial_in(at(json, "refusedSerial")),
                      .refusal = cut("refusal", 1000)};
}

}  // namespace hubtether
