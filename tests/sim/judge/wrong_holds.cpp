#include "judge/wrong_holds.h"

namespace hubtether::sim {

bool WrongHoldCheck::wants_what_worker_has(HubId hub, Key key) const {
  const std::vector<Want>& wants = history_.wants_now(hub, key);
  const auto is_the_workers = [&](const Want& want) {
    return !want.frozen && want.as_content() == older_.on_worker(key);
  };
  return older_.is_intact(key) && (wants.empty() ? !older_.on_worker(key) : std::ranges::all_of(wants, is_the_workers));
}

void WrongHoldCheck::followed_at_rest(HubId hub, const std::set<Key>& held) {
  checked_at_ = world_.now();
  if (!current_since_) current_since_ = world_.timeline.serial();
  for (Key key = 0; key < objects_.size(); ++key) {
    Object& object = objects_[key];
    if (wants_what_worker_has(hub, key)) object.level = object.caught_up = true;
    object.stored = object.caught_up;
    object.was_held |= held.contains(key);
    if (held.contains(key)) check(hub, key);
    older_.trust(hub, key);
  }
}

void WrongHoldCheck::check(HubId hub, Key key) const {
  const std::vector<Want>& wants = history_.wants_now(hub, key);
  world_.outcome.require(!objects_[key].caught_up, Invariant::wrong_hold, "object ", key, " is held, though ",
                         server_name(hub), " has caught up on it");
  const auto may_be_older = [&](const Want& want) { return older_.may_be_older(key, want.as_content()); };
  if (!wants.empty() && std::ranges::none_of(wants, may_be_older)) {
    world_.outcome.require(false, Invariant::wrong_hold, "object ", key, " is held, though ", server_name(hub), "'s ",
                           wants.front().as_content(), " is not older");
  }
  world_.outcome.count(Event::hold_checked);
}

void WrongHoldCheck::standby_at_rest(HubId hub, HubId followed) {
  standby_rested_.at(hub) = world_.timeline.serial();
  for (Key key = 0; key < objects_.size(); ++key) {
    if (!wants_what_worker_has(hub, key)) continue;
    // Or it may stand before the changes that a list hid, and not after them.
    if (older_.on_worker(key) && wants_what_worker_has(followed, key)) older_.trust(hub, key);
    if (!objects_[key].caught_up) continue;  // "Only while the followed hub has caught up too."
    const std::optional<Content>& content = older_.on_worker(key);
    const auto has_it = [&](const Stint& stint) { return stint.content && stint.content->number == content->number; };
    if (content && std::ranges::count_if(older_.stints(key), has_it) == 1 && !older_.may_be_older(key, *content)) {
      objects_[key].level_standbys.at(hub) = true;
    }
  }
}

void WrongHoldCheck::switched(std::optional<HubId> to) {
  current_since_.reset();
  for (Key key = 0; key < objects_.size(); ++key) {
    // A hub that "has not had the source since the switch" is held, whatever it did as a standby.
    const auto lacks_it = [](const Period& period) { return period.wants.empty(); };
    objects_[key] = {
        .caught_up = to && objects_[key].level_standbys.at(*to) && older_.is_intact(key) &&
                     std::ranges::none_of(history_.periods(*to, key, standby_rested_.at(*to).value_or(0)), lacks_it)};
  }
  for (const HubId hub : world_.setup.hubs) {
    if (hub != to) standby_rested_.at(hub).reset();
  }
}

void WrongHoldCheck::doubt_followed() {
  current_since_.reset();
  for (Object& object : objects_) object = {.level_standbys = object.level_standbys};
}

void WrongHoldCheck::doubt_standby(HubId hub) {
  standby_rested_.at(hub).reset();
  for (Object& object : objects_) object.level_standbys.at(hub) = false;
}

void WrongHoldCheck::restarted() {
  for (Object& object : objects_) object.caught_up = object.stored;
  for (const HubId hub : world_.setup.hubs) doubt_standby(hub);
  older_.spread_distrust();
}

WrongHoldCheck::Replacement WrongHoldCheck::writing(HubId hub, Key key, const std::optional<Content>& next) {
  Object& object = objects_.at(key);
  object.level_standbys = {};  // "New content on the worker undoes that."
  if (object.level || (object.was_held && next && !older_.may_be_older(key, *next))) return Replacement::by_edit;
  const auto& rested = standby_rested_.at(hub);
  const Period& period = history_.periods(hub, key).back();
  const bool merely_differs =
      rested && period.since < *rested && period.wants.size() == 1 && next && period.asks_for(*next);
  return merely_differs ? Replacement::by_switch : Replacement::unclear;
}

void WrongHoldCheck::written(Key key, const Content& next, Serial left) {
  Object& object = objects_.at(key);
  object.was_held = false;
  object.level_standbys = {};
  if (current_since_ && left > *current_since_ && !older_.may_be_older(key, next))
    object.level = object.caught_up = true;
}

}  // namespace hubtether::sim
