// The holds, and what the rollback guard remembers, as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "fields.h"

namespace hubtether::state {
namespace {

// In the order of Hold::Reason.
constexpr std::array<std::string_view, 9> hold_reasons{"rollback", "absent",   "missing",  "mass",    "cascading",
                                                       "together", "approved", "disowned", "released"};
constexpr std::string_view hashes_letters = "-pk";  // in the order of Tombstone::Hashes
constexpr std::string_view no_content = "--------";

// Objects are held in batches, so each reason and timer is written once, with its objects' ids run together.
Json encode_holds(const holds::Ledger& ledger, bool only_disowned) {
  struct Batch {
    std::string objects, bundles;
  };
  std::map<std::tuple<holds::Hold::Reason, std::int64_t, bool>, Batch> batches;
  std::size_t room = State::max_disowned;
  for (const auto& [id, hold] : ledger.holds) {
    if (room == 0 || (only_disowned && !hold.disowns())) continue;
    --room;
    const bool has_bundle = hold.bundle != apply::unknown_source && !hold.disowns();
    Batch& batch = batches[{hold.reason, hold.waited / 100ms * 100, has_bundle}];
    batch.objects += id_text(id);
    if (has_bundle) batch.bundles += fmt::format("{:08x}", hold.bundle);
  }
  Json json = Json::array();
  for (const auto& [terms, batch] : batches) {
    const auto& [reason, waited, has_bundles] = terms;
    json.push_back({{"reason", hold_reasons.at(static_cast<std::size_t>(reason))},
                    {"waitedMs", waited},
                    {"objects", batch.objects}});
    if (has_bundles) json.back()["bundles"] = batch.bundles;
  }
  return json;
}

// Each has all of its hex digits.
template <typename Id>
std::optional<std::vector<Id>> parse_hex_run(std::string_view joined) {
  constexpr std::size_t size = 2 * sizeof(Id);
  if (joined.size() % size != 0) return std::nullopt;
  std::vector<Id> ids;
  for (const char* digits = joined.data(); digits != joined.data() + joined.size(); digits += size) {
    if (std::from_chars(digits, digits + size, ids.emplace_back(), 16).ptr != digits + size) return std::nullopt;
  }
  return ids;
}

std::map<holds::ObjectId, holds::Hold> holds_in(const Json& json) {
  std::map<holds::ObjectId, holds::Hold> holds;
  for (const Json& batch : list_in(json, "holds")) {
    const auto* const reason = std::ranges::find(hold_reasons, string_in(batch, "reason"));
    const std::int64_t waited = count_in(batch, "waitedMs");
    if (reason == hold_reasons.end() || waited < 0 || waited > 24h * 365 * 100 / 1ms) throw Malformed{};
    const std::vector<holds::ObjectId> ids = ids_in(batch, "objects");
    const auto bundles = batch.contains("bundles") ? parse_hex_run<apply::SourceId>(string_in(batch, "bundles"))
                                                   : std::vector(ids.size(), apply::unknown_source);
    if (!bundles || bundles->size() != ids.size()) throw Malformed{};
    for (std::size_t i = 0; i < ids.size(); ++i) {
      holds[ids[i]] = {.reason = static_cast<holds::Hold::Reason>(reason - hold_reasons.begin()),
                       .waited = waited * 1ms,
                       .bundle = (*bundles)[i]};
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

// The key's id, `g` for a gap or else `-`, a letter for its hashes, the current content, and the older contents.
std::string tombstone_text(holds::ObjectId key, const holds::Tombstone& tombstone) {
  return fmt::format("{}{}{}{}{}", id_text(key), tombstone.has_gap ? 'g' : '-',
                     hashes_letters.at(static_cast<std::size_t>(tombstone.hashes)), content_text(tombstone.current),
                     tombstone.older.text());
}

void add_tombstone(holds::Tombstones& tombstones, std::string_view text) {
  constexpr std::size_t current_at = id_digits + 2, older_at = current_at + no_content.size();
  if (text.size() < older_at) throw Malformed{};
  const auto key = parse_ids(text.substr(0, id_digits));
  const std::size_t hashes = hashes_letters.find(text[id_digits + 1]), position = tombstones.size();
  if (!key || hashes == std::string_view::npos) throw Malformed{};
  tombstones[key->front()] = {.older = lineage_of(text.substr(older_at)),
                              .current = content_of(text.substr(current_at, no_content.size())),
                              .has_gap = text[id_digits] == 'g',
                              .hashes = static_cast<holds::Tombstone::Hashes>(hashes),
                              .changed = position};
}

// The bare ones and then the others, each oldest first. What does not fit is left out at the front.
Json encode_tombstones(const holds::Tombstones& tombstones, std::size_t room) {
  std::vector<std::tuple<bool, std::uint64_t, holds::ObjectId, const holds::Tombstone*>> order;
  order.reserve(tombstones.size());
  for (const auto& [key, each] : tombstones) order.emplace_back(!each.is_bare(), each.changed, key, &each);
  std::ranges::sort(order, std::greater());
  room = std::min(room, holds::Evidence::max_tombstones_size);
  Json::array_t texts;
  for (const auto& [has_history, changed, key, tombstone] : order) {
    if (tombstone->stored_size() > room) break;
    room -= tombstone->stored_size();
    texts.emplace_back(tombstone_text(key, *tombstone));
  }
  std::ranges::reverse(texts);
  return texts;
}

// They may take half of the room that is left. Without them, an object counts as having its application's revision.
void add_outdated(Json& json, const std::map<holds::ObjectId, holds::Revision>& outdated, std::size_t room) {
  if (outdated.empty()) return;
  std::map<holds::Revision, std::string> ids;
  for (const auto& [id, revision] : outdated) ids[revision] += id_text(id);
  Json batches;
  for (const auto& [revision, objects] : ids) batches.push_back({{"revision", revision}, {"objects", objects}});
  if (dump(json).size() + 2 * dump(batches).size() <= room) json["outdated"] = std::move(batches);
}

}  // namespace

std::string id_text(holds::ObjectId id) { return fmt::format("{:016x}", id); }

std::optional<std::vector<holds::ObjectId>> parse_ids(std::string_view joined) {
  return parse_hex_run<holds::ObjectId>(joined);
}

// A hold that is left out comes back as a mass hold. An object to be disowned would, too, and could be approved.
Json encode_ledger(const holds::Ledger& ledger) {
  const bool too_many = ledger.holds.size() > State::max_holds;
  return {{"hub", ledger.hub}, {"holdAll", too_many || ledger.hold_all}, {"holds", encode_holds(ledger, too_many)}};
}

holds::Ledger decode_ledger(const Json& json) {
  return {string_in(json, "hub"), holds_in(json), flag_in(json, "holdAll")};
}

Json encode_guard(const holds::GuardMemory& guard, std::size_t room) {
  Json json = Json::object();
  for (const auto& [rule, source, revision, caught_up] : guard.apps)
    json["apps"].push_back({{"rule", rule}, {"source", source}, {"revision", revision}, {"caughtUp", caught_up}});
  if (!guard.apps.empty()) room -= std::min(room, dump(json).size());
  const std::size_t most = std::min(State::max_behind, room / id_digits / 2);
  if (guard.behind && guard.behind->size() <= most) json["behind"] = join_ids(*guard.behind);
  if (!guard.differing.empty() && guard.differing.size() <= most) json["differing"] = join_ids(guard.differing);
  add_outdated(json, guard.outdated, room);
  json["tombstones"] = encode_tombstones(guard.tombstones, room - std::min(room, dump(json).size()));
  return json;
}

holds::GuardMemory decode_guard(const Json& json) {
  holds::GuardMemory guard;
  for (const Json& tombstone : list_in(json, "tombstones")) add_tombstone(guard.tombstones, text(tombstone));
  const auto set_in = [&](const char* key) {
    const std::vector<holds::ObjectId> ids = ids_in(json, key);
    return std::set(ids.begin(), ids.end());
  };
  if (json.contains("behind")) guard.behind = set_in("behind");
  if (json.contains("differing")) guard.differing = set_in("differing");
  for (const Json& batch : json.contains("outdated") ? list_in(json, "outdated") : Json::array_t()) {
    for (const holds::ObjectId id : ids_in(batch, "objects"))
      guard.outdated[id] = static_cast<holds::Revision>(count_in(batch, "revision"));
  }
  if (!json.contains("apps")) return guard;
  for (const Json& app : list_in(json, "apps")) {
    guard.apps.push_back({string_in(app, "rule"), string_in(app, "source"),
                          static_cast<holds::Revision>(count_in(app, "revision")), flag_in(app, "caughtUp")});
  }
  return guard;
}

}  // namespace hubtether::state
