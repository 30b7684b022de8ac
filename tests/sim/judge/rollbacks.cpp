#include "judge/rollbacks.h"

namespace hubtether::sim {

RollbackCheck::RollbackCheck(World& world, const History& history)
    : world_(world), history_(history), objects_(world.setup.downward) {
  world.servers[worker].store().observe([this](const Version& version) {
    if (version.address.ns != copy_namespace(worker) || version.writer != someone_else) return;
    if (!version.exists || version.serial == version.born) forget(key_of(version.address), version.serial);
  });
}

void RollbackCheck::forget(Key key, Serial when) {
  Object& object = objects_.at(key);
  object.older.clear();
  object.content.reset();
  object.lost_at = when;
}

void RollbackCheck::heard(HubId hub, const Version& source) {
  for (const Want& want : history_.wants(&source)) {
    objects_.at(want.key).first_heard.at(hub).try_emplace(want.as_content(), source.serial);
  }
}

void RollbackCheck::check_stored(HubId hub, const Standing& standing, const Version& stored) {
  const Key key = key_of(stored.address);
  Object& object = objects_.at(key);
  const Copy copy = Copy::from_json(stored.object);
  if (stored.exists && !copy.labelled) return forget(key, stored.serial);
  if (stored.exists && !copy.rule) return;  // an adoption may begin with a write that leaves no marks
  const auto content = stored.exists ? std::optional(Content{*copy.rule, copy.content, copy.keep}) : std::nullopt;

  if (content != object.content) {
    const bool has_no_standby = !object.content && object.dropped_by.at(other(object.written_for));
    if (has_no_standby) object.older.clear();
    if (content && object.older.contains(*content)) check(hub, standing, key, *content);
    if (object.content && object.written_for == hub && object.tenure == standing.tenure)
      object.older.insert(*object.content);
    if (standing.heard_since > object.lost_at) object.older.insert(standing.passed.begin(), standing.passed.end());
    if (content) object.older.erase(*content);
    if (content) object.dropped_by = {};
    object.content = content;
    object.written_for = hub;
    object.tenure = standing.tenure;
  }
}

void RollbackCheck::check(HubId hub, const Standing& standing, Key key, const Content& content) const {
  const Object& object = objects_.at(key);
  if (object.written_for == hub) return;  // it is that hub's own revert
  const Serial offered = history_.last_offer(hub, key, content);
  if (offered > standing.promoted) return world_.outcome.count(Event::revert_obeyed);
  if (object.content) {
    const auto& heard = object.first_heard.at(hub);
    if (const auto had = heard.find(*object.content); had != heard.end() && had->second < offered) return;
  }
  if (standing.hold_is_over) return world_.outcome.count(Event::rollback_after_hold);
  world_.outcome.require(
      false, Invariant::rollback, "object ", key,
      object.content ? sentence(" went back from v", object.content->number, " to v") : " was created again as v",
      content.number, ", which ", server_name(hub), " has had since before its promotion");
}

}  // namespace hubtether::sim
