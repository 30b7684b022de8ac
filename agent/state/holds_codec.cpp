// The holds of prunes, and what the rollback guard remembers, as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "fields.h"

namespace hubtether::state {
namespace {

// In the order of Hold::Reason, by the names that format 1 gave them.
constexpr std::array<std::string_view, 6> hold_reasons{"older", "missing", "mass", "precious", "approved", "released"};
constexpr std::string_view no_content = "--------";

// Objects are held in batches, so each reason and timer is written once, with its objects' ids run together.
Json encode_holds(const holds::Ledger& ledger, bool only_disowned) {
  std::map<std::pair<holds::Hold::Reason, std::int64_t>, std::string> batches;
  std::size_t room = State::max_disowned;
  for (const auto& [id, hold] : ledger.holds) {
    if (room == 0 || (only_disowned && hold.reason != holds::Hold::Reason::disowned)) continue;
    --room;
    batches[{hold.reason, hold.waited / 100ms * 100}] += id_text(id);
  }
  Json json = Json::array();
  for (const auto& [batch, ids] : batches) {
    json.push_back({{"reason", hold_reasons.at(static_cast<std::size_t>(batch.first))},
                    {"waitedMs", batch.second},
                    {"objects", ids}});
  }
  return json;
}

std::map<holds::ObjectId, holds::Hold> holds_in(const Json& json) {
  std::map<holds::ObjectId, holds::Hold> holds;
  for (const Json& batch : list_in(json, "holds")) {
    const auto* const reason = std::ranges::find(hold_reasons, string_in(batch, "reason"));
    const std::int64_t waited = count_in(batch, "waitedMs");
    if (reason == hold_reasons.end() || waited < 0 || waited > 24h * 365 * 100 / 1ms) throw Malformed{};
    for (const holds::ObjectId id : ids_in(batch, "objects")) {
      holds[id] = {static_cast<holds::Hold::Reason>(reason - hold_reasons.begin()), waited * 1ms};
    }
  }
  return holds;
}

std::string_view content_text(const apply::ContentId& id) {
  return id == apply::ContentId{} ? no_content : std::string_view(id.data(), id.size());
}

apply::Lineage lineage_of(std::string_view text) {
  apply::Lineage lineage(text);
  if (lineage.empty() && !text.empty()) throw Malformed{};
  return lineage;
}

apply::ContentId content_of(std::string_view text) {
  return text == no_content ? apply::ContentId{} : lineage_of(text).ids().front();
}

// The key's id, `i` if it is inherited or else `-`, the current content, the revert, and the older contents.
std::string trace_text(holds::ObjectId key, const holds::Trace& trace) {
  return fmt::format("{}{}{}{}{}", id_text(key), trace.inherited ? 'i' : '-', content_text(trace.current),
                     content_text(trace.revert), trace.older.text());
}

void add_trace(holds::Traces& traces, std::string_view text) {
  constexpr std::size_t content_size = no_content.size(), current_at = id_digits + 1;
  if (text.size() < current_at + 2 * content_size) throw Malformed{};
  const auto key = parse_ids(text.substr(0, id_digits));
  if (!key) throw Malformed{};
  const std::size_t position = traces.size();
  traces[key->front()] = {.older = lineage_of(text.substr(current_at + 2 * content_size)),
                          .current = content_of(text.substr(current_at, content_size)),
                          .revert = content_of(text.substr(current_at + content_size, content_size)),
                          .inherited = text[id_digits] == 'i',
                          .changed = position};
}

// The bare ones and then the others, each oldest first. What does not fit is left out at the front.
Json encode_traces(const holds::Traces& traces, std::size_t room) {
  std::vector<std::tuple<bool, std::uint64_t, holds::ObjectId, const holds::Trace*>> order;
  order.reserve(traces.size());
  for (const auto& [key, trace] : traces) order.emplace_back(!trace.is_bare(), trace.changed, key, &trace);
  std::ranges::sort(order, std::greater());
  room = std::min(room, holds::Evidence::max_traces_size);
  Json::array_t texts;
  for (const auto& [has_history, changed, key, trace] : order) {
    if (trace->stored_size() > room) break;
    room -= trace->stored_size();
    texts.emplace_back(trace_text(key, *trace));
  }
  std::ranges::reverse(texts);
  return texts;
}

}  // namespace

std::string id_text(holds::ObjectId id) { return fmt::format("{:016x}", id); }

std::optional<std::vector<holds::ObjectId>> parse_ids(std::string_view joined) {
  if (joined.size() % id_digits != 0) return std::nullopt;
  std::vector<holds::ObjectId> ids;
  for (const char* digits = joined.data(); digits != joined.data() + joined.size(); digits += id_digits) {
    if (std::from_chars(digits, digits + id_digits, ids.emplace_back(), 16).ptr != digits + id_digits)
      return std::nullopt;
  }
  return ids;
}

// A hold that is left out comes back as a mass hold. An object to be disowned would, too, and could be approved.
Json encode_ledger(const holds::Ledger& ledger) {
  const bool too_many = ledger.holds.size() > State::max_holds;
  return {{"hub", ledger.hub}, {"holdAll", too_many || ledger.hold_all}, {"holds", encode_holds(ledger, too_many)}};
}

holds::Ledger decode_ledger(const Json& json) {
  return {string_in(json, "hub"), holds_in(json), flag_in(json, "holdAll")};
}

// Holds that are left out are found again, with their whole time to run, as every object then counts as inherited.
Json encode_guard(const holds::GuardMemory& guard, std::size_t room) {
  const bool no_switch = guard.promoted == WriteStamp() && guard.inherited && guard.inherited->empty();
  if (no_switch && guard.ledger.holds.empty() && guard.traces.empty()) return nullptr;
  Json json = {{"holds", Json::array()}};
  if (guard.promoted) json["promoted"] = {{"version", guard.promoted->version}, {"seconds", guard.promoted->seconds}};

  Json whole = json;
  if (guard.ledger.holds.size() <= State::max_inherited) whole["holds"] = encode_holds(guard.ledger, false);
  if (guard.inherited && guard.inherited->size() <= State::max_inherited)
    whole["inherited"] = join_ids(*guard.inherited);
  if (dump(whole).size() <= room) json = std::move(whole);
  json["traces"] = encode_traces(guard.traces, room - std::min(room, dump(json).size()));
  return json;
}

holds::GuardMemory decode_guard(const Json& json) {
  if (json.is_null()) return {};
  holds::GuardMemory guard{std::nullopt, std::nullopt, {.holds = holds_in(json)}};
  if (json.contains("promoted"))
    guard.promoted = {count_in(json["promoted"], "version"), count_in(json["promoted"], "seconds")};
  if (json.contains("inherited")) {
    const std::vector<holds::ObjectId> ids = ids_in(json, "inherited");
    guard.inherited.emplace(ids.begin(), ids.end());
  }
  for (const Json& trace : list_in(json, "traces")) add_trace(guard.traces, text(trace));
  return guard;
}

}  // namespace hubtether::state
