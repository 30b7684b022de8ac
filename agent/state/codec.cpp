// The state as text, in format 2.
#include <fmt/core.h>

#include "fields.h"

namespace hubtether::state {
namespace {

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

State decode_fields(const Json& json) {
  State state{.memory = decode_memory(at(json, "election")), .ledger = decode_ledger(at(json, "holds"))};
  if (const Json& serving = at(json, "serving"); !serving.is_null()) {
    state.serving = {string_in(serving, "hub"), {time_in(serving, "since"), flag_in(serving, "afterSwitch")}};
    for (const auto& [kind, latest] : members(at(serving, "latest")))
      state.serving->high_waters[kind] = {string_in(latest, "uid"), string_in(latest, "version")};
  }
  if (json.contains("pin")) state.pin = {string_in(json["pin"], "hub"), time_in(json["pin"], "until")};
  if (json.contains("pausedUntil")) state.paused_until = time_in(json, "pausedUntil");
  if (json.contains("frozenSince")) state.frozen_since = time_in(json, "frozenSince");
  for (const Json& change : list_in(json, "switches")) {
    state.switches.push_back(
        {time_in(change, "at"), string_in(change, "from"), string_in(change, "to"), string_in(change, "reason")});
  }
  for (const auto& [uid, outcome] : map_in(json, "requests")) {
    if (!outcome.is_object()) throw Malformed{};
    state.requests[uid] = outcome;
  }
  if (json.contains("answers")) {
    for (const Json& answer : list_in(json, "answers")) {
      if (string_in(answer, "id").empty()) throw Malformed{};
      state.answers.push_back(RequestAnswer::from_json(answer));
    }
  }
  for (const Json& kind : list_in(json, "kinds"))
    state.kinds.emplace(string_in(kind, "apiVersion"), string_in(kind, "kind"));
  if (json.contains("jobRuns")) state.job_runs = ids_in(json, "jobRuns");
  if (json.contains("places")) {
    for (const Json& place : list_in(json, "places"))
      state.places.insert({string_in(place, "apiVersion"), string_in(place, "kind"), string_in(place, "namespace")});
  }
  state.guard = decode_guard(at(json, "guard"));
  return state;
}

}  // namespace

Json to_json(const Switch& change) {
  return {{"at", format_time(change.at, 3)}, {"from", change.from}, {"to", change.to}, {"reason", change.reason}};
}

std::string encode(const State& state) {
  Json json = {{"formatVersion", State::format_version},
               {"election", encode_memory(state.memory)},
               {"holds", encode_ledger(state.ledger)},
               {"requests", state.requests},
               {"switches", Json::array()},
               {"kinds", Json::array()}};
  if (const auto& serving = state.serving) {
    json["serving"] = {{"hub", serving->hub},
                       {"since", format_time(serving->term.since)},
                       {"afterSwitch", serving->term.after_switch}};
    for (const auto& [kind, latest] : serving->high_waters)
      json["serving"]["latest"][kind] = {{"uid", latest.uid}, {"version", latest.version}};
  }
  if (state.pin) json["pin"] = {{"hub", state.pin->hub}, {"until", format_time(state.pin->until, 3)}};
  if (state.paused_until) json["pausedUntil"] = format_time(*state.paused_until, 3);
  if (state.frozen_since) json["frozenSince"] = format_time(*state.frozen_since);
  for (const Switch& change : state.switches) json["switches"].push_back(to_json(change));
  for (const RequestAnswer& answer : state.answers) json["answers"].push_back(answer.to_json());
  for (const auto& [api_version, kind] : state.kinds)
    json["kinds"].push_back({{"apiVersion", api_version}, {"kind", kind}});
  if (!state.job_runs.empty()) json["jobRuns"] = join_ids(state.job_runs);
  for (const auto& [api_version, kind, ns] : state.places)
    json["places"].push_back({{"apiVersion", api_version}, {"kind", kind}, {"namespace", ns}});
  const std::size_t room = State::max_size - std::min(State::max_size, dump(json).size());
  json["guard"] = encode_guard(state.guard, room);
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
    return decode_fields(version == 1 ? migrate_from_format_1(*json) : *json);
  } catch (const Malformed&) {
    return fail("is corrupt: a field is missing or malformed");
  }
}

}  // namespace hubtether::state
