#include "hubtether/core/app_status.h"

#include "hubtether/core/text.h"

namespace hubtether {

Json AppStatus::to_json() const {
  const auto number = [](std::uint64_t value) { return value > 0 ? Json(value) : Json(); };
  Json json = {{"name", name},
               {"rule", rule},
               {"revision", number(revision)},
               {"wanted", number(wanted)},
               {"state", state},
               {"message", message.empty() ? Json() : Json(message)}};
  if (healthy_seconds) json["healthySeconds"] = *healthy_seconds;
  return json;
}

AppStatus AppStatus::from_json(const Json& json) {
  const auto number = [&](const char* key) { return std::uint64_t(std::max<std::int64_t>(integer(at(json, key)), 0)); };
  const auto cut = [&](const char* key, std::size_t most) { return shorten(text_at(json, key), most); };
  return {cut("name", 253),
          cut("rule", 63),
          number("revision"),
          number("wanted"),
          cut("state", 63),
          cut("message", 300),
          json.contains("healthySeconds") ? std::optional(number("healthySeconds")) : std::nullopt};
}

}  // namespace hubtether
