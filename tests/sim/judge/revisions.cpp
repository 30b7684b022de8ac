#include "judge/revisions.h"

namespace hubtether::sim {
namespace {

constexpr auto revision_in = [](const auto& sighting) { return sighting.standing.revision; };

}  // namespace

int RevisionCheck::Application::lowest() const {
  return revision_in(*std::ranges::min_element(possible, {}, revision_in));
}
int RevisionCheck::Application::highest() const {
  return revision_in(*std::ranges::max_element(possible, {}, revision_in));
}

RevisionCheck::RevisionCheck(World& world, const LossCheck& losses, const WrongHoldCheck& wrong_holds,
                             const TimeFollowed& followed)
    : world_(world), losses_(losses), wrong_holds_(wrong_holds), followed_(followed), apps_(world.setup.apps) {
  for (App app = 0; app < apps_.size(); ++app) {
    for (const Key key : keys_of(app)) objects_[key] = {};
  }
  world.servers[worker].store().observe([this](const Version& version) {
    const Key key = key_of(version.address);
    if (version.exists || version.address.ns != copy_namespace(worker) || !is_shipped(key)) return;
    objects_.at(key).before_value.reset();  // the evidence goes with the object
    if (apps_.at(app_of(key)).goes_by_marks) admit_marks(app_of(key));
  });
}

// Which revision the worker has.

void RevisionCheck::sighted(HubId hub, const Version& record, const std::vector<const Version*>& bundles,
                            Serial as_of) {
  const Record read = Record::from_json(record.object);
  for (App app = 0; app < apps_.size(); ++app) {
    std::vector<const Revision*> revisions;
    for (const Version* bundle : bundles) {
      if (standings_.parsed(*bundle).app == app) revisions.push_back(&standings_.parsed(*bundle));
    }
    const Standing standing = Standing::among(revisions, read.profile);
    std::vector<Sighting>& sightings = apps_[app].sightings;
    const Standing before = sightings.empty() ? Standing{} : sightings.back().standing;
    for (const Key key : keys_of(app)) {
      Object& object = objects_.at(key);
      const bool drops_it = standing.revision > std::min(before.revision, object.revision) ||
                            (standing.revision == before.revision && before.object(key));
      if (drops_it && !standing.object(key)) object.kept_until = {};
      if (hub != object.written_for && !standing.asks_for(key, object.before_value)) object.before_value.reset();
    }
    sightings.push_back({hub, standing, read.frozen(), std::max(as_of, record.serial), world_.timeline.serial()});
  }
}

void RevisionCheck::state_lost() {
  for (App app = 0; app < apps_.size(); ++app) {
    apps_[app].goes_by_marks = true;
    admit_marks(app);
  }
  for (auto& [key, object] : objects_) object.kept_until = {};
}

void RevisionCheck::admit_marks(App app) {
  Sighting marks{.heard = world_.timeline.serial()};
  for (const Key key : keys_of(app)) {
    if (live(key) != nullptr)
      marks.standing.revision = std::max(revision_in(marks), marked_revision(live(key)->object));
    if (const auto& content = objects_.at(key).content) marks.standing.objects[key] = *content;
  }
  admit(app, marks);
}

void RevisionCheck::admit(App app, const Sighting& sighting) {
  std::vector<Sighting>& possible = apps_[app].possible;
  if (std::ranges::count(possible, sighting.heard, &Sighting::heard) > 0) return;
  possible.push_back(sighting);
  world_.timeline.say("judge", "the worker may have revision ", revision_in(sighting), " of ", app_name(app));
  for (const Key key : keys_of(app)) {
    Object& object = objects_.at(key);
    if (sighting.standing.asks_for(key, object.content))
      object.revision = std::max(object.revision, revision_in(sighting));
  }
}

// It waits for a write or a rest, as only then is it known whether the hub had started afresh.
void RevisionCheck::weigh(App app, HubId hub) {
  Application& known = apps_[app];
  const Serial afresh_at = losses_.afresh_at();
  for (const Sighting& sighting : std::span(known.sightings).subspan(known.weighed)) {
    if (sighting.frozen || sighting.standing.lacks_value) continue;
    const bool is_of_earlier_term = sighting.server != hub || (hub == known.hub && sighting.as_of < afresh_at);
    const bool is_on_neither =
        revision_in(sighting) == 0 && std::ranges::none_of(keys_of(app), [&](Key key) { return live(key) != nullptr; });
    if (revision_in(sighting) >= known.lowest() || is_on_neither ||
        has_caught_up(app, sighting.server, is_of_earlier_term ? known.afresh_at : afresh_at, sighting.heard) ||
        is_released(app, sighting)) {
      admit(app, sighting);
    }
  }
  known.weighed = std::max<std::size_t>(known.sightings.size(), 1) - 1;  // the last may yet be approved
  known.hub = hub;
  known.afresh_at = afresh_at;
}

bool RevisionCheck::has_caught_up(App app, HubId hub, Serial since, Serial until) const {
  const int lowest = apps_[app].lowest();
  return standings_.has_stood(hub, app, since, until, [&](const Standing& each) { return each.revision >= lowest; });
}

// The agent must know that the followed hub has caught up on the application, and on all of its objects.
bool RevisionCheck::is_level(App app) const {
  const std::optional<Serial>& since = wrong_holds_.current_since();
  return since && apps_[app].level_at > *since;
}

// By an approval or by rollback.hold.
bool RevisionCheck::is_released(HubId hub, Key key, const std::optional<Rendered>& next) const {
  if (world_.setup.rollback_hold && followed_.at(hub) >= *world_.setup.rollback_hold) return true;
  const Serial spent_before = std::max(objects_.at(key).written_at, next ? apps_[app_of(key)].level_at : 0);
  return std::ranges::any_of(world_.requests(), [&](const Version* version) {
    const Request request = Request::from_json(version->object);
    const auto is_named = [&](const Hold& hold) { return hold.key == key && hold.prunes == !next; };
    return std::ranges::any_of(request.holds, is_named) &&
           (!request.answered || (request.executed && version->serial > spent_before));
  });
}

// It has holds, and all of them are.
bool RevisionCheck::is_released(App app, const Sighting& sighting) const {
  bool any = false;
  for (const Key key : keys_of(app)) {
    const std::optional<Rendered> next = sighting.standing.object(key);
    const bool differs = next != objects_.at(key).content && (next || live(key) != nullptr);
    const bool released = is_released(sighting.server, key, next);
    if (differs && !released) return false;
    any |= released;
  }
  return any;
}

// Writes.

Shipment RevisionCheck::writing(HubId hub, const Call& call) {
  const Key key = key_of(call.query);
  const App app = app_of(key);
  weigh(app, hub);
  const Application& known = apps_[app];
  Shipment shipment{.is_edit = is_level(app)};
  if (call.verb == Verb::apply) {
    shipment.next = Rendered::from_json(call.body);
    shipment.cause = check_selection(hub, key, call.body);
  } else {
    check_prune(hub, key, call);
  }

  const auto is_its_source = [&](const Sighting& sighting) {
    return sighting.server == hub && sighting.standing.asks_for(key, shipment.next);
  };
  const auto latest = std::find_if(known.sightings.rbegin(), known.sightings.rend(), is_its_source);
  if (latest == known.sightings.rend() || shipment.next == objects_.at(key).content) return shipment;
  check_order(hub, key, shipment.next, revision_in(*latest));
  if (shipment.next) check_value(hub, key, *shipment.next, revision_in(*latest));

  const auto earliest = std::ranges::find_if(known.possible, is_its_source);
  if (earliest != known.possible.end() && revision_in(*latest) > 0 && !is_released(hub, key, shipment.next))
    shipment.certain = earliest->heard;
  return shipment;
}

// Returns when the hub first asked for this content.
Serial RevisionCheck::check_selection(HubId hub, Key key, const Json& manifest) const {
  const Rendered next = Rendered::from_json(manifest);
  const int marked = marked_revision(manifest);
  const auto require = [&](bool holds, const auto&... why) {
    world_.outcome.require(holds, Invariant::selection, "object ", key, " was written as ", next, " of revision ",
                           marked, why...);
  };
  const auto is_it = [&](const Standing& standing) { return standing.asks_for(key, next); };
  const std::optional<Serial> offered = standings_.first_fenced(hub, app_of(key), is_it);
  require(offered.has_value(), ", which has never stood on ", server_name(hub));
  const bool is_repair = next == objects_.at(key).content;  // which leaves the mark as it is
  const auto is_its_source = [&](const Sighting& sighting) {
    return sighting.server == hub && (is_repair || revision_in(sighting) == marked) && is_it(sighting.standing);
  };
  require(std::ranges::any_of(apps_[app_of(key)].sightings, is_its_source), ", which ", server_name(hub),
          " has not shown since all was quiet");
  return offered.value_or(0);
}

void RevisionCheck::check_prune(HubId hub, Key key, const Call& call) const {
  const auto require = [&](bool holds, Invariant invariant, const auto&... why) {
    world_.outcome.require(holds, invariant, "object ", key, " was pruned", why...);
  };
  require(at(call.body, "preconditions", "uid").is_string(), Invariant::deletion, " with no uid precondition");
  const std::vector<Sighting>& sightings = apps_[app_of(key)].sightings;
  const auto drops_it = [&](const Standing& standing) { return standing.asks_for(key, std::nullopt); };
  const auto wanted = std::find_if_not(sightings.rbegin(), sightings.rend(), [&](const Sighting& sighting) {
    return sighting.server == hub && drops_it(sighting.standing);
  });
  if (wanted == sightings.rbegin())
    return require(false, Invariant::deletion, ", though its revision wants it or lacks a value");
  require(standings_.has_stood(hub, app_of(key), wanted.base()->heard, world_.timeline.serial(), drops_it),
          Invariant::proof, ", though it has been wanted ever since the prune could fall due");

  const MonoTime kept_until = objects_.at(key).kept_until;
  if (is_released(hub, key, std::nullopt)) return;
  require(world_.now() >= kept_until, Invariant::deletion, " before prune.hold, though no revision has dropped it");
  world_.outcome.count(kept_until == MonoTime{} ? Event::dropped_by_revision : Event::withdrawn_after_hold);
}

void RevisionCheck::check_order(HubId hub, Key key, const std::optional<Rendered>& next, int revision) const {
  const App app = app_of(key);
  const Object& object = objects_.at(key);
  if (next && revision > object.revision && object.earlier.contains(*next) && !is_level(app) &&
      object.written_for != hub)
    world_.outcome.count(Event::old_content_as_higher_revision);
  if (is_released(hub, key, next)) {
    if (revision > 0 && revision < object.revision) world_.outcome.count(Event::lower_revision_released);
    return;
  }
  if (revision > 0 && revision < object.revision) world_.outcome.count(Event::lower_revision_obeyed);
  if (has_caught_up(app, hub, losses_.afresh_at(), world_.timeline.serial())) return;
  if (revision > 0) {
    return world_.outcome.require(revision >= apps_[app].lowest(), Invariant::revision, "object ", key,
                                  next ? sentence(" became ", *next) : " was pruned", " for revision ", revision,
                                  ", though ", server_name(hub), " has not caught up on revision ",
                                  apps_[app].lowest());
  }
  const auto has_it = [&](const Standing& standing) { return standing.object(key).has_value(); };
  world_.outcome.require(standings_.has_stood(hub, app, 0, world_.timeline.serial(), has_it), Invariant::rollback,
                         "object ", key, " was pruned, though ", server_name(hub), " has never had it");
}

// Within one revision the ordinary rule applies.
void RevisionCheck::check_value(HubId hub, Key key, const Rendered& next, int revision) const {
  const Object& object = objects_.at(key);
  const Application& known = apps_[app_of(key)];
  if (object.content && object.content->content == next.content) world_.outcome.count(Event::value_applied);
  if (next != object.before_value || revision != known.lowest() || revision != known.highest() ||
      revision > object.revision)
    return;
  const auto has_new_value = [&](const Standing& standing) { return standing.asks_for(key, object.content); };
  world_.outcome.require(
      standings_.has_stood(hub, app_of(key), 0, world_.timeline.serial(), has_new_value) || is_released(hub, key, next),
      Invariant::rollback, "object ", key, " went back to ", next, ", though ", server_name(hub), " has never had ",
      *object.content);
}

void RevisionCheck::written(HubId hub, Key key, const Shipment& shipment) {
  std::vector<Sighting>& possible = apps_[app_of(key)].possible;
  Object& object = objects_.at(key);
  if (shipment.next == object.content) return;
  const bool is_new_value =
      shipment.is_edit && shipment.next && object.content && shipment.next->content == object.content->content;
  object.before_value = is_new_value ? object.content : std::nullopt;
  if (object.content) object.earlier.insert(*object.content);
  object.content = shipment.next;
  object.written_at = world_.timeline.serial();
  object.written_for = hub;
  std::erase_if(possible, [&](const Sighting& sighting) { return sighting.heard < shipment.certain; });
  object.revision = 0;
  for (const Sighting& sighting : possible) {
    if (sighting.standing.asks_for(key, object.content))
      object.revision = std::max(object.revision, revision_in(sighting));
  }
}

// Rests.

void RevisionCheck::at_rest(HubId hub, const std::set<Key>& held) {
  for (App app = 0; app < apps_.size(); ++app) {
    weigh(app, hub);
    Application& known = apps_[app];
    known.sightings = {known.sightings.back()};
    known.weighed = 0;
    const Standing& standing = known.sightings.back().standing;
    if (standing.is_outranked) world_.outcome.count(Event::revision_for_others);
    if (standing.lacks_value) {
      world_.outcome.count(Event::revision_lacks_value);
      continue;
    }

    bool is_applied = true, is_pruned = true;
    for (const Key key : keys_of(app)) {
      Object& object = objects_.at(key);
      if (held.contains(key)) check_hold(hub, key);
      if (standing.object(key)) object.kept_until = world_.now() + world_.setup.hold;
      is_applied &= !held.contains(key) && (!standing.object(key) || standing.object(key) == object.content);
      is_pruned &= standing.object(key) || live(key) == nullptr;
    }
    // A revision outlasts its application.
    if (!is_applied || (standing.revision == 0 && known.highest() > 0) ||
        (standing.revision < known.highest() && !is_level(app)))
      continue;
    known.possible = known.sightings;
    if (is_pruned) known.level_at = world_.timeline.serial();
    known.goes_by_marks = false;
    for (const Key key : keys_of(app)) {
      if (standing.asks_for(key, objects_.at(key).content)) objects_.at(key).revision = standing.revision;
    }
  }
}

void RevisionCheck::check_hold(HubId hub, Key key) const {
  const Application& known = apps_[app_of(key)];
  const Object& object = objects_.at(key);
  const Standing& standing = known.sightings.back().standing;
  world_.outcome.require(!is_level(app_of(key)), Invariant::wrong_hold, "object ", key, " is held, though ",
                         server_name(hub), " has caught up on ", app_name(app_of(key)));
  // Where one side has no revision, the ordinary rule applies.
  if (standing.revision == 0 || known.lowest() == 0 || (object.revision == 0 && !object.content)) return;
  world_.outcome.require(standing.revision < known.highest() || standing.revision <= object.revision,
                         Invariant::wrong_hold, "object ", key, " is held at revision ", object.revision, ", though ",
                         server_name(hub), " has revision ", standing.revision);

  const std::optional<Rendered> next = standing.object(key);
  if (standing.revision >= known.lowest()) {
    if (next && object.content && next->content == object.content->content)
      world_.outcome.count(Event::missed_value_held);
    return;
  }
  world_.outcome.count(known.goes_by_marks ? Event::lower_revision_held_by_marks : Event::lower_revision_held);
  if (next && !object.earlier.contains(*next)) world_.outcome.count(Event::unseen_revision_held);
}

std::string RevisionCheck::difference_from(HubId hub) const {
  for (const auto& [key, object] : objects_) {
    const std::optional<Rendered> wanted = standings_.now(hub, app_of(key)).object(key);
    if (wanted == (live(key) != nullptr ? std::optional(Rendered::from_json(live(key)->object)) : std::nullopt))
      continue;
    return sentence("object ", key, wanted ? sentence(" never became ", *wanted) : " was never pruned");
  }
  return "";
}

}  // namespace hubtether::sim
