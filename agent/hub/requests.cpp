#include "hubtether/hub/requests.h"

#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/core/text.h"

namespace hubtether::hub {

std::string Request::key() const { return type == "pause" || type == "resume" ? "pause" : is_rescue() ? type : id; }

std::string encode(const Request& request) {
  Json json = {{"id", request.id},
               {"type", request.type},
               {"created", format_time(request.created, 3)},
               {"expires", format_time(request.expires, 3)}};
  for (const auto& [key, value] : {std::pair("hub", &request.hub),
                                   {"for", &request.duration},
                                   {"holds", &request.holds},
                                   {"target", &request.target}}) {
    if (!value->empty()) json[key] = *value;
  }
  if (request.claim) json["claim"] = format_time(*request.claim, 9);
  if (request.is_rescue()) json["part"] = request.part;
  return dump(json);
}

std::vector<Request> requests_in(const Json& inbox) {
  std::vector<Request> requests;
  for (const auto& [key, value] : members(at(inbox, "data"))) {
    const Json json = parse_json(text(value), 2).value_or(Json());
    const auto created = parse_time(text_at(json, "created")), expires = parse_time(text_at(json, "expires"));
    if (!created || !expires || !is_dns_label(text_at(json, "id"))) continue;
    requests.push_back({text_at(json, "id"), shorten(text_at(json, "type"), 40), *created, *expires,
                        shorten(text_at(json, "hub"), 63), parse_time(text_at(json, "claim")), text_at(json, "for"),
                        text_at(json, "holds"), shorten(text_at(json, "target"), 63),
                        static_cast<std::size_t>(integer(at(json, "part")))});
  }
  std::ranges::sort(requests, {}, [](const Request& each) { return std::tie(each.created, each.id); });
  return requests;
}

Json HandInPart::data() const {
  return {{"part", base64_encode(dump({{"request", request}, {"index", index}, {"count", count}}))},
          {"bytes", base64_encode(bytes)}};
}

HandInPart HandInPart::in(const Json& secret) {
  const Json part = parse_json(base64_decode(text_at(secret, "data", "part")).value_or(""), 2).value_or(Json());
  return {text_at(part, "request"), static_cast<std::size_t>(integer(at(part, "index"))),
          static_cast<std::size_t>(integer(at(part, "count"))),
          base64_decode(text_at(secret, "data", "bytes")).value_or("")};
}

}  // namespace hubtether::hub
