#include "judge/history.h"

namespace hubtether::sim {
namespace {

std::vector<Want> wants_of_set(const Version& version) {
  const Set set = Set::from_json(version.object);
  const Topic feed = Set::rule_at(version.address) == Rule::bundle ? Topic::bundles
                     : version.address.kind == &sync_sets          ? Topic::sets
                                                                   : Topic::selector_sets;
  std::vector<Want> wants;
  for (const auto& [key, content] : set.contents) {
    if (set.applies) wants.push_back({key, feed, content, set.relocating, set.upsert});
  }
  return wants;
}

std::vector<Want> wants_of_source(const Version& version) {
  const Source source = Source::from_json(version.object);
  if (!source.rule) return {};
  const Topic feed = *std::ranges::find(all_feeds, *source.rule, rule_of);
  return {{key_of(version.address), feed, source.content, source.relocating, false, source.note}};
}

}  // namespace

History::History(World& world) : world_(world) {
  for (ServerId server = 0; server < server_count; ++server) {
    periods_.at(server).assign(world.setup.keys(), {Period{}});
    world.servers[server].store().observe([this, server](const Version& version) { note(server, version); });
  }
}

void History::note(ServerId server, const Version& version) {
  const Kind* kind = version.address.kind;
  const bool is_set = Set::is_at(version.address);
  if (kind == &clusters) {
    records_.at(server).emplace_back(version.serial,
                                     version.exists ? std::optional(Record::from_json(version.object)) : std::nullopt);
  } else if (is_set || (kind == &config_maps && version.address.ns == source_namespace(server))) {
    sources_.at(server).push_back(&version);
    if (version.exists) wants_[&version] = is_set ? wants_of_set(version) : wants_of_source(version);
    begin_periods(server, version);
  }
}

void History::begin_periods(ServerId server, const Version& change) {
  for (Key key = 0; key < world_.setup.keys(); ++key) {
    std::vector<Want> now = wants_now(server, key);
    for (const Want& each : wants(change.previous)) {
      if (each.key == key) now.erase(std::ranges::find(now, each));
    }
    std::ranges::copy_if(wants(&change), std::back_inserter(now), [&](const Want& each) { return each.key == key; });
    if (std::ranges::is_permutation(now, wants_now(server, key))) continue;
    periods_.at(server).at(key).push_back({change.serial, change.stored_at, std::move(now)});
  }
}

const std::vector<Want>& History::wants(const Version* source) const {
  static const std::vector<Want> none;
  const auto found = wants_.find(source);
  return found != wants_.end() ? found->second : none;
}

const Want* History::want(const Version* source, Topic feed, Key key) const {
  const std::vector<Want>& all = wants(source);
  const auto found = std::ranges::find_if(all, [&](const Want& each) { return each.key == key && each.feed == feed; });
  return found != all.end() ? &*found : nullptr;
}

std::span<const Period> History::periods(ServerId server, Key key, Serial from) const {
  const std::vector<Period>& all = periods_.at(server).at(key);
  return {std::prev(std::ranges::upper_bound(all, from, {}, &Period::since)), all.end()};
}

std::optional<Serial> History::first_offer(ServerId server, Key key, int content) const {
  for (const Version* source : sources_.at(server)) {
    for (const Want& each : wants(source)) {
      if (each.key == key && each.content == content && !each.frozen) return source->serial;
    }
  }
  return std::nullopt;
}

bool History::was_ever_wanted(ServerId server, Key key, Rule rule) const {
  const auto is_it = [&](const Want& each) { return each.key == key && rule_of(each.feed) == rule; };
  return std::ranges::any_of(sources_.at(server),
                             [&](const Version* source) { return std::ranges::any_of(wants(source), is_it); });
}

const Version& History::first_to_want(const Version& source, Topic feed, Key key) const {
  const Version* oldest = &source;
  while (want(oldest->previous, feed, key) != nullptr) oldest = oldest->previous;
  return *oldest;
}

const Version* History::steady_source(ServerId server, Key key, MonoTime since) const {
  for (const Version* source : sources_.at(server)) {
    const auto wanted = std::ranges::find(wants(source), key, &Want::key);
    if (wanted == wants(source).end() || source != world_.store(server).latest(source->address)) continue;
    if (first_to_want(*source, wanted->feed, key).stored_at <= since) return source;
  }
  return nullptr;
}

const Version* History::first_deletion(ServerId server, Key key, Serial after) const {
  for (const Version* change : sources_.at(server)) {
    const std::vector<Want>& before = wants(change->previous);
    const auto wanted = std::ranges::find(before, key, &Want::key);
    if (change->serial <= after || wanted == before.end() || !wants_at(server, key, change->serial).empty()) continue;
    return wanted->frozen || wanted->upsert ? nullptr : change;
  }
  return nullptr;
}

std::optional<Serial> History::barred_since(HubId hub, bool pinned) const {
  // A claim that names a relocated hub counts as no claim.
  const auto is_complete = [](const auto& version) { return version.second && version.second->complete(); };
  const auto concedes = [&](const Record& record) {
    return record.claim && record.claim->hub != hub &&
           std::ranges::none_of(records_.at(record.claim->hub), is_complete);
  };
  std::optional<Serial> since = 0;
  for (const auto& [serial, record] : records_.at(hub)) {
    const bool bars = !record || record->frozen() || (!pinned && concedes(*record));
    since = bars ? std::optional(since.value_or(serial)) : std::nullopt;
  }
  return since;
}

bool is_agents(ServerId server, const Version* copy) {
  if (copy == nullptr || !copy->exists) return false;
  while (server == worker && copy->writer == someone_else) {
    if (copy->serial == copy->born) return false;
    copy = copy->previous;
  }
  return Copy::from_json(copy->object).labelled;
}

}  // namespace hubtether::sim
