#include "hubtether/fleet/source_table.h"

#include <algorithm>

namespace hubtether::fleet {

SourceTable::SourceTable(const FleetFile& file, Roster& roster)
    : file_(file), roster_(roster), collections_(Readership::collections(file)) {
  const std::size_t count = collections_.size() + 1;
  hubs_.assign(file.common().hubs.size(), {"", "it has not answered yet", std::vector<CacheState>(count),
                                           std::vector<std::string>(count), std::vector<Sequence>(count)});
}

void SourceTable::set_hub(std::size_t hub, const Result<std::string>& identity) {
  changes_.everything |= hubs_[hub].identity != identity.value_or("");
  hubs_[hub].identity = identity.value_or("");
  hubs_[hub].error = identity ? "" : identity.error().message;
}

void SourceTable::set_state(std::size_t hub, std::size_t collection, const CacheState& state,
                            const std::string& version) {
  const std::string before = why_unsure(hub, collection);
  hubs_[hub].states[collection] = state;
  hubs_[hub].versions[collection] = version;
  changes_.everything |= before.empty() != why_unsure(hub, collection).empty();
}

std::string SourceTable::why_unsure(std::size_t hub, std::size_t collection) const {
  if (hubs_[hub].identity.empty()) return hubs_[hub].error;
  const CacheState& state = hubs_[hub].states[collection];
  return state.loading() && state.error.empty() ? "it is being listed" : state.error;
}

void SourceTable::note_restore() {
  for (auto& [source, row] : rows_) row.is_in_doubt = true;
  changes_.everything = true;
}

std::size_t SourceTable::collection_of(const SourceRef& source) const {
  const auto covers = [&](const kube::Query& query) {
    return query.kind == source.kind && query.api_version == source.api_version &&
           (query.ns.empty() || source.ns.empty() || query.ns == source.ns);
  };
  return std::ranges::find_if(collections_, covers) - collections_.begin();
}

void SourceTable::begin_list(std::size_t hub, std::size_t collection) {
  hubs_[hub].list_began[collection] = next_sequence();
  for (auto& [source, row] : rows_) {
    if (collection_of(source) == collection) row.agreed = {};
  }
}

void SourceTable::end_list(std::size_t hub, std::size_t collection) {
  for (auto& [source, row] : rows_) {
    Slot& slot = row.hubs[hub];
    if (slot.listed > hubs_[hub].list_began[collection] || collection_of(source) != collection) continue;
    slot.version.clear();
    if (slot.copy) change(hub, source, nullptr, News::listed);
  }
}

bool SourceTable::has_type_of_record(const SourceRef& source) const {
  const config::Record& type = file_.common().record;
  return source.kind == type.kind && source.api_version == type.api_version &&
         (source.ns.empty() || source.ns == file_.namespace_for(source.name));
}

bool SourceTable::is_record(const SourceRef& source) const {
  return has_type_of_record(source) && roster_.member(source.name).in_fleet;
}

void SourceTable::set(std::size_t hub, Json object, News news) {
  const SourceRef source = SourceRef::of(object);
  Row& row = rows_[source];
  row.hubs.resize(hubs_.size());
  Slot& slot = row.hubs[hub];
  if (news == News::listed) slot.listed = next_sequence();
  if (news != News::listed && !slot.version.empty() && !is_later(version_of(object), slot.version)) return;
  slot.version = version_of(object);
  if (has_type_of_record(source)) {
    roster_.drop_record(hub, source.name);
    roster_.take_record(hub, object);
    if (is_record(source)) note_record(hub, object);
  }
  change(hub, source, std::make_unique<const Copy>(Copy::of(std::move(object))), news);
}

// A tool that restores objects through the API gives them new uids.
void SourceTable::note_record(std::size_t hub, const Json& record) {
  std::string& known = record_uids_[{hub, name_of(record)}];
  if (!known.empty() && known != uid_of(record)) note_restore();
  known = uid_of(record);
}

std::string SourceTable::record_uid(std::size_t hub, const std::string& worker) const {
  const auto known = record_uids_.find({hub, worker});
  return known != record_uids_.end() ? known->second : "";
}

void SourceTable::remove(std::size_t hub, const SourceRef& source, const std::string& version, News news) {
  const auto row = rows_.find(source);
  if (row == rows_.end() || is_later(row->second.hubs[hub].version, version)) return;
  row->second.hubs[hub].version = version;
  change(hub, source, nullptr, news);
}

void SourceTable::change(std::size_t hub, const SourceRef& source, std::unique_ptr<const Copy> copy, News news) {
  Row& row = rows_.at(source);
  const auto index_secrets = [&](bool is_mapped) {
    for (const Slot& each : row.hubs) {
      for (const SourceRef& secret : each.copy ? each.copy->mapped_secrets : std::vector<SourceRef>()) {
        is_mapped ? void(sets_mapping_[secret].insert(source)) : void(sets_mapping_[secret].erase(source));
        if (sets_mapping_[secret].empty()) sets_mapping_.erase(secret);
        if (!is_mapped && rows_.contains(secret)) rows_.at(secret).was_mapped_by = std::make_unique<SourceRef>(source);
        changes_.sources.insert(secret);
      }
    }
  };
  Slot& slot = row.hubs[hub];
  index_secrets(false);
  slot.copy = std::move(copy);
  index_secrets(true);
  slot.changed = next_sequence();
  slot.was_watched = news == News::watched;
  std::string& latest = hubs_[hub].versions[collection_of(source)];
  if (is_later(slot.version, latest)) latest = slot.version;
  changes_.sources.insert(source);
  if (!has_type_of_record(source)) return;
  if (!slot.copy) roster_.drop_record(hub, source.name);
  changes_.workers.insert(source.name);
}

const std::set<SourceRef>& SourceTable::sets_mapping(const SourceRef& secret) const {
  static const std::set<SourceRef> none;
  return sets_mapping_.contains(secret) ? sets_mapping_.at(secret) : none;
}

void SourceTable::take_report(const Json& lease, WallTime now) {
  if (std::string worker = roster_.take_lease(lease, now); !worker.empty()) changes_.workers.insert(std::move(worker));
}

void SourceTable::age_reports(WallTime now) {
  roster_.age_reports(now);
  for (const auto& [name, member] : roster_.members()) {
    if (member.in_fleet) changes_.workers.insert(name);
  }
}

}  // namespace hubtether::fleet
