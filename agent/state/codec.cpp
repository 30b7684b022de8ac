// The state as text, in format 1.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "hubtether/state/state.h"

namespace hubtether::state {
namespace {

// In the order of Hold::Reason, by the names that format 1 gave them.
constexpr std::array<std::string_view, 5> hold_reasons{"missing", "mass", "precious", "approved", "released"};
constexpr std::size_t id_digits = 16;

// Reading is strict, as a field taken for absent would be a claim or a hold forgotten. A mismatch throws.
struct Malformed {};

const Json& expect(const Json& object, std::string_view key, bool (Json::*is_right)() const noexcept) {
  const Json& value = at(object, key);
  if (!(value.*is_right)()) throw Malformed{};
  return value;
}

const std::string& string_in(const Json& object, const char* key) {
  return text(expect(object, key, &Json::is_string));
}
bool flag_in(const Json& object, const char* key) { return is_true(expect(object, key, &Json::is_boolean)); }
const Json::array_t& list_in(const Json& object, const char* key) {
  return elements(expect(object, key, &Json::is_array));
}
const Json::object_t& map_in(const Json& object, const char* key) {
  return members(expect(object, key, &Json::is_object));
}

WallTime time_in(const Json& object, const char* key) {
  const auto instant = parse_time(string_in(object, key));
  if (!instant) throw Malformed{};
  return *instant;
}

// Ids are run together, in hex.
std::vector<plan::ObjectId> ids_in(const Json& object, const char* key) {
  const std::string& joined = string_in(object, key);
  if (joined.size() % id_digits != 0) throw Malformed{};
  std::vector<plan::ObjectId> ids;
  for (const char* digits = joined.data(); digits != joined.data() + joined.size(); digits += id_digits) {
    if (std::from_chars(digits, digits + id_digits, ids.emplace_back(), 16).ptr != digits + id_digits)
      throw Malformed{};
  }
  return ids;
}

std::optional<election::Claim> claim_in(const Json& object) {
  if (!object.contains("claim")) return std::nullopt;
  auto claim = election::parse_claim(at(object, "claim"));
  if (!claim || election::to_json(*claim) != at(object, "claim")) throw Malformed{};
  return claim;
}

Json with_claim(Json object, const std::optional<election::Claim>& claim) {
  if (claim) object["claim"] = election::to_json(*claim);
  return object;
}

Json encode_memory(const election::Memory& memory) {
  Json json = {{"hubs", Json::object()}};
  if (memory.followed) json["followed"] = with_claim({{"hub", memory.followed->hub}}, memory.followed->claim);
  for (const auto& [name, seen] : memory.hubs) {
    json["hubs"][name] = with_claim(
        {{"endpoint", seen.endpoint}, {"hasField", seen.has_field}, {"complete", seen.complete}}, seen.claim);
  }
  return json;
}

election::Memory decode_memory(const Json& json) {
  election::Memory memory;
  for (const auto& [name, seen] : map_in(json, "hubs")) {
    memory.hubs[name] = {string_in(seen, "endpoint"), claim_in(seen), flag_in(seen, "hasField"),
                         flag_in(seen, "complete")};
  }
  if (json.contains("followed")) memory.followed = {string_in(json["followed"], "hub"), claim_in(json["followed"])};
  if (memory.followed && !memory.hubs.contains(memory.followed->hub)) throw Malformed{};
  return memory;
}

// Objects are held in batches, so each reason and timer is written once, with its objects' ids run together.
Json encode_ledger(const plan::Ledger& ledger) {
  const bool too_many = ledger.holds.size() > State::max_holds;
  std::map<std::pair<plan::Hold::Reason, std::int64_t>, std::string> batches;
  std::size_t room = State::max_disowned;
  for (const auto& [id, hold] : ledger.holds) {
    // A hold that is left out comes back as a mass hold. An object to be disowned would, too, and could be approved.
    if (room == 0 || (too_many && hold.reason != plan::Hold::Reason::disowned)) continue;
    --room;
    batches[{hold.reason, hold.waited / 100ms * 100}] += fmt::format("{:016x}", id);
  }
  Json json = {{"hub", ledger.hub}, {"holdAll", too_many || ledger.hold_all}, {"holds", Json::array()}};
  for (const auto& [batch, ids] : batches) {
    json["holds"].push_back({{"reason", hold_reasons.at(static_cast<std::size_t>(batch.first))},
                             {"waitedMs", batch.second},
                             {"objects", ids}});
  }
  return json;
}

plan::Ledger decode_ledger(const Json& json) {
  plan::Ledger ledger{.hub = string_in(json, "hub"), .hold_all = flag_in(json, "holdAll")};
  for (const Json& batch : list_in(json, "holds")) {
    const auto* const reason = std::ranges::find(hold_reasons, string_in(batch, "reason"));
    const std::int64_t waited = integer(expect(batch, "waitedMs", &Json::is_number_unsigned));
    if (reason == hold_reasons.end() || waited < 0 || waited > 24h * 365 * 100 / 1ms) throw Malformed{};
    for (const plan::ObjectId id : ids_in(batch, "objects")) {
      ledger.holds[id] = {static_cast<plan::Hold::Reason>(reason - hold_reasons.begin()), waited * 1ms};
    }
  }
  return ledger;
}

State decode_fields(const Json& json) {
  State state{.memory = decode_memory(at(json, "election")), .ledger = decode_ledger(at(json, "prune"))};
  if (const Json& serving = at(json, "serving"); !serving.is_null()) {
    state.serving = {string_in(serving, "hub"), {time_in(serving, "since"), flag_in(serving, "afterSwitch")}};
  }
  if (json.contains("pin")) state.pin = {string_in(json["pin"], "hub"), time_in(json["pin"], "until")};
  if (json.contains("frozenSince")) state.frozen_since = time_in(json, "frozenSince");
  for (const Json& change : list_in(json, "switches")) {
    state.switches.push_back(
        {time_in(change, "at"), string_in(change, "from"), string_in(change, "to"), string_in(change, "reason")});
  }
  for (const auto& [uid, outcome] : map_in(json, "requests")) {
    if (!outcome.is_object()) throw Malformed{};
    state.requests[uid] = outcome;
  }
  for (const Json& kind : list_in(json, "kinds"))
    state.kinds.emplace(string_in(kind, "apiVersion"), string_in(kind, "kind"));
  if (json.contains("jobRuns")) state.job_runs = ids_in(json, "jobRuns");
  return state;
}

}  // namespace

Json to_json(const Switch& change) {
  return {{"at", format_time(change.at, 3)}, {"from", change.from}, {"to", change.to}, {"reason", change.reason}};
}

std::string encode(const State& state) {
  Json json = {{"formatVersion", State::format_version},
               {"election", encode_memory(state.memory)},
               {"prune", encode_ledger(state.ledger)},
               {"requests", state.requests},
               {"switches", Json::array()},
               {"kinds", Json::array()}};
  if (const auto& serving = state.serving) {
    json["serving"] = {{"hub", serving->hub},
                       {"since", format_time(serving->tenure.since)},
                       {"afterSwitch", serving->tenure.after_switch}};
  }
  if (state.pin) json["pin"] = {{"hub", state.pin->hub}, {"until", format_time(state.pin->until, 3)}};
  if (state.frozen_since) json["frozenSince"] = format_time(*state.frozen_since);
  for (const Switch& change : state.switches) json["switches"].push_back(to_json(change));
  for (const auto& [api_version, kind] : state.kinds)
    json["kinds"].push_back({{"apiVersion", api_version}, {"kind", kind}});
  std::string job_runs;
  for (const plan::ObjectId id : state.job_runs) job_runs += fmt::format("{:016x}", id);
  if (!job_runs.empty()) json["jobRuns"] = std::move(job_runs);
  return dump(json);
}

Result<State> decode(std::string_view stored) {
  const auto json = parse_json(stored);
  if (!json) return fail("is corrupt", json.error());
  const std::int64_t version = integer(at(*json, "formatVersion"));
  if (version > State::format_version) {
    return fail(fmt::format("has format version {}, from a newer hubtether; this one reads up to {}", version,
                            State::format_version));
  }
  if (version < 1) return fail("is corrupt: it has no format version");
  try {
    return decode_fields(*json);
  } catch (const Malformed&) {
    return fail("is corrupt: a field is missing or malformed");
  }
}

}  // namespace hubtether::state
