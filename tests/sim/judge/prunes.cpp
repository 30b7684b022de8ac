#include "judge/prunes.h"

#include <set>

namespace hubtether::sim {
namespace {

constexpr Duration pause = 1s;
constexpr Duration mass_window = 1min;
constexpr std::size_t never_a_mass = 10;
constexpr Duration longest_blindness = 130s;  // a silent watch is given up by then

// A copy on a hub may have only the label.
Rule rule_of(const Version& copy) { return Copy::from_json(copy.object).rule.value_or(Rule::up); }

}  // namespace

PruneCheck::PruneCheck(Judge& judge, const Caches& caches)
    : world_(judge.world()), history_(judge.history()), absences_(judge.absences()), caches_(caches) {
  for (const HubId hub : world_.setup.hubs) forget_deletions(hub);
}

void PruneCheck::follow(HubId hub) {
  followed_since_.at(hub) = world_.timeline.serial();
  for (const HubId other : world_.setup.hubs) {
    if (other != hub) forget_deletions(other);
  }
}

void PruneCheck::switched() { followed_since_.fill(world_.timeline.serial()); }

const Departure* PruneCheck::watched_departure(HubId hub, Key key) const {
  const Departure* departure = caches_.departure(world_.setup.source_server(key, hub), key);
  return departure != nullptr && departure->watched && departure->heard > believed_after_.at(hub) ? departure : nullptr;
}

Serial PruneCheck::check(const Write& write, const Call& call) {
  const auto require = [&](bool holds, const auto&... why) {
    world_.outcome.require(holds, Invariant::deletion, "object ", write.key, " was pruned", why...);
  };
  const ServerId sources = world_.setup.source_server(write.key, write.hub);
  const Json& uid = at(call.body, "preconditions", "uid");
  require(uid.is_string(), " with no uid precondition");
  require(!caches_.wants(sources, write.key), ", though the agent had been told of its source");
  require(caches_.watches_sources(sources), " while a watch on ", server_name(sources), " was not open");

  const Version* live = world_.store(world_.setup.copy_server(write.key, write.hub)).find(call.query);
  if (live == nullptr || at(live->object, "metadata", "uid") != uid) return 0;  // it will delete nothing
  const Departure* deletion = watched_departure(write.hub, write.key);
  const bool disowned = deletion != nullptr && deletion->disowns && deletion->heard > followed_since_.at(write.hub);
  require(!disowned && !Copy::from_json(live->object).keep, ", though its source was relocated or Upsert");

  const Absence& absence = absences_[{write.hub, write.key}];
  const MonoTime never = MonoTime::max();
  const bool needs_no_hold = deletion != nullptr && !deletion->with_its_bundle;
  const MonoTime due = std::min({needs_no_hold ? deletion->heard_at + pause : never, absence.hold_ended.value_or(never),
                                 absence.approved.value_or(never)});
  require(due != never, " when merely missing for ", to_seconds(absence.waited), " s of following");
  check_proof(write, due);
  if (absence.approved) {
    world_.outcome.count(Event::prune_after_approval);
  } else {
    world_.outcome.count(needs_no_hold ? Event::prune_of_deleted : Event::prune_after_hold);
    if (deletion == nullptr) check_not_all_missing(write, rule_of(*live));
    if (deletion != nullptr && !deletion->fleeting && !absence.hold_ended) check_pause(write, *deletion->change);
    check_mass(write.hub, rule_of(*live));
    leaving_[live->born] = {world_.now(), rule_of(*live)};
  }
  return deletion != nullptr ? deletion->change->serial : 0;
}

// A prune whose answer was lost is not held against the agent.
void PruneCheck::succeeded(const Version& deleted) {
  if (const auto prune = leaving_.extract(deleted.born)) done_.push_back(prune.mapped());
}

// Any consistent read that started after the prune fell due would have shown such a source.
void PruneCheck::check_proof(const Write& write, MonoTime due) const {
  const Version* source = history_.steady_source(world_.setup.source_server(write.key, write.hub), write.key, due);
  if (source == nullptr) return;
  world_.outcome.require(false, Invariant::proof, "object ", write.key, " was pruned, though ",
                         source->address.kind->name, ' ', source->address.name,
                         " has wanted it ever since the prune could fall due");
}

// Counts only deletions that the agent has to notice: those of objects that it owned, and that are still unwanted. No
// list shows a source that came and went behind a late watch.
void PruneCheck::check_pause(const Write& write, const Version& deletion) const {
  const ServerId sources = world_.setup.source_server(write.key, write.hub);
  const ServerId copies = world_.setup.copy_server(write.key, write.hub);
  std::vector<MonoTime> times{deletion.stored_at, world_.now()};
  for (Key key = 0; key < world_.setup.keys(); ++key) {
    const Version* later = history_.first_deletion(sources, key, deletion.serial);
    if (later == nullptr || !history_.wants_now(sources, key).empty()) continue;
    if (!caches_.has_heard_of(sources, *later->previous, key)) continue;
    const Version* copy = as_of(world_.store(copies).latest(copy_address(copies, key)), deletion.serial);
    if (!is_agents(copies, copy) || Copy::from_json(copy->object).keep) continue;
    if (!history_.wants_at(sources, key, deletion.serial).empty()) times.push_back(later->stored_at);
  }
  std::ranges::sort(times);
  const auto pauses = [](MonoTime one, MonoTime next) { return next - one >= pause; };
  world_.outcome.require(std::ranges::adjacent_find(times, pauses) != times.end(), Invariant::proof, "object ",
                         write.key, " was pruned, though deletions on ", server_name(sources),
                         " have not paused for a second");
}

void PruneCheck::check_mass(HubId hub, Rule rule) const {
  const auto counts = [&](const Prune& prune) { return world_.now() - prune.at < mass_window && prune.rule == rule; };
  const auto pruned = static_cast<std::size_t>(std::ranges::count_if(done_, counts)) + 1;
  if (pruned <= never_a_mass) return;
  std::size_t owned = 0;
  for (Key key = 0; key < world_.setup.keys(); ++key) owned += recently_owned(hub, key, rule);
  world_.outcome.require(pruned * 100 <= owned * max_prune_percent, Invariant::deletion, pruned, " of ", owned,
                         " objects were pruned within a minute, unapproved");
}

void PruneCheck::check_not_all_missing(const Write& write, Rule rule) const {
  for (Key key = 0; key < world_.setup.keys(); ++key) {
    const bool is_missing =
        !caches_.wants(world_.setup.source_server(key, write.hub), key) && watched_departure(write.hub, key) == nullptr;
    if (!is_missing && recently_owned(write.hub, key, rule) > 0) return;
  }
  world_.outcome.require(false, Invariant::deletion, "object ", write.key,
                         " was pruned unapproved, though all of its rule's sources are merely missing");
}

// How many objects of this name the agent may have counted as the rule's during the window.
std::size_t PruneCheck::recently_owned(HubId hub, Key key, Rule rule) const {
  const ServerId server = world_.setup.copy_server(key, hub);
  std::set<Serial> births;
  for (const Version* copy = world_.store(server).latest(copy_address(server, key)); copy != nullptr;
       copy = copy->previous) {
    if (rule_of(*copy) == rule && is_agents(server, copy)) births.insert(copy->born);
    if (world_.now() - copy->stored_at > mass_window + longest_blindness) break;
  }
  return births.size();
}

}  // namespace hubtether::sim
