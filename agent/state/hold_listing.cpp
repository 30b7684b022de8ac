#include "hubtether/state/hold_listing.h"

#include "fields.h"
#include "hubtether/core/gzip.h"

namespace hubtether::state {
namespace {

constexpr std::size_t max_plain_size = std::size_t{16} << 20;

Json to_json(const HoldListing& listing) {
  Json batches = Json::array();
  for (const auto& [terms, objects] : listing.holds) {
    Json& batch = batches.emplace_back(Json{{"rule", terms.rule},
                                            {"action", terms.action},
                                            {"reason", terms.reason},
                                            {"why", terms.why},
                                            {"counting", terms.counting},
                                            {"cannotDisown", terms.cannot_disown},
                                            {"apiVersion", terms.api_version}});
    if (terms.left) batch["secondsLeft"] = terms.left->count();
    for (const holds::HeldObject& object : objects) batch["objects"].push_back(id_text(object.id) + object.name);
  }
  return {{"batches", std::move(batches)},
          {"unlisted", listing.unlisted},
          {"warnings", listing.warnings},
          {"at", format_time(listing.at, 3)},
          {"timersCurrentForMs", listing.timers_current_for / 1ms}};
}

HoldListing from_json(const Json& json) {
  HoldListing listing{
      .unlisted = static_cast<std::size_t>(count_in(json, "unlisted")),
      .at = time_in(json, "at"),
      .timers_current_for = std::min<std::int64_t>(count_in(json, "timersCurrentForMs"), 24h * 365 / 1ms) * 1ms};
  for (const Json& warning : list_in(json, "warnings")) listing.warnings.push_back(text(warning));
  for (const Json& batch : list_in(json, "batches")) {
    holds::HoldTerms terms{string_in(batch, "rule"),
                           string_in(batch, "action"),
                           string_in(batch, "reason"),
                           string_in(batch, "why"),
                           std::nullopt,
                           flag_in(batch, "counting"),
                           string_in(batch, "cannotDisown"),
                           string_in(batch, "apiVersion")};
    if (batch.contains("secondsLeft"))
      terms.left = std::min<std::int64_t>(count_in(batch, "secondsLeft"), 24h * 365 * 100 / 1s) * 1s;
    for (const Json& object : list_in(batch, "objects")) {
      const auto id = parse_ids(text(object).substr(0, id_digits));
      if (!id || id->empty()) throw Malformed{};
      listing.holds[terms].push_back({id->front(), text(object).substr(id_digits)});
    }
  }
  return listing;
}

void drop_a_quarter(HoldListing& listing) {
  for (auto& [terms, objects] : listing.holds) {
    const std::size_t kept = objects.size() * 3 / 4;
    listing.unlisted += objects.size() - kept;
    objects.resize(kept);
  }
  std::erase_if(listing.holds, [](const auto& batch) { return batch.second.empty(); });
}

}  // namespace

HoldListing after(Duration passed, HoldListing listing) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max<Duration>(passed, 0s));
  for (auto& [stored_terms, objects] : std::exchange(listing.holds, {})) {
    holds::HoldTerms terms = stored_terms;
    if (terms.left && terms.counting) *terms.left -= std::min(*terms.left, seconds);
    std::ranges::move(objects, std::back_inserter(listing.holds[terms]));
  }
  return listing;
}

std::string encode(HoldListing listing, std::size_t room) {
  for (;; drop_a_quarter(listing)) {
    const std::string plain = dump(to_json(listing));
    std::string stored = gzip(plain);
    if ((stored.size() <= room && plain.size() <= max_plain_size) || listing.holds.empty()) return stored;
  }
}

HoldListing decode_listing(std::string_view stored) {
  const auto json = gunzip(stored, max_plain_size).and_then([](const std::string& plain) { return parse_json(plain); });
  HoldListing damaged{.warnings = {"the stored list of holds is damaged; `hubtether status` shows what is held"}};
  try {
    return json ? from_json(*json) : damaged;
  } catch (const Malformed&) {
    return damaged;
  }
}

}  // namespace hubtether::state
