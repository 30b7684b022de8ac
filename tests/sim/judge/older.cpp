#include "judge/older.h"

namespace hubtether::sim {
namespace {

// The fourth clause: other labels or annotations make no difference, unless the rest is the worker's.
bool passes_for(const Content& content, const Content& older, const std::optional<Content>& on_worker) {
  return content == older || (content.number == older.number && (!on_worker || on_worker->number != content.number));
}

}  // namespace

Older::Older(World& world, const History& history) : world_(world), history_(history), objects_(world.setup.downward) {
  world.servers[worker].store().observe([this](const Version& version) {
    if (version.address.ns != copy_namespace(worker) || version.writer != someone_else) return;
    if (is_shipped(key_of(version.address))) return;
    if (!version.exists || version.serial == version.born) lose(key_of(version.address));
  });
}

std::span<const Stint> Older::stints(Key key, Serial from) const {
  const std::vector<Stint>& all = objects_.at(key).stints;
  return {std::prev(std::ranges::upper_bound(all, from, {}, &Stint::since)), all.end()};
}

bool Older::is_surely_older(Key key, const Content& content, Serial when) const {
  return std::ranges::any_of(objects_.at(key).evidence, [&](const Evidence& evidence) {
    return evidence.since <= when && (!evidence.exact || evidence.content == content) &&
           passes_for(content, evidence.content, stints(key, when).front().content);
  });
}

bool Older::may_be_older(Key key, const Content& content) const {
  const Object& object = objects_.at(key);
  const auto is_it = [&](const Content& older) { return passes_for(content, older, on_worker(key)); };
  for (const HubId hub : world_.setup.hubs) {
    const std::span<const Period> periods = history_.periods(hub, key);
    for (const Period& period : periods) {
      // Of rival sources, the agent may have heard of the loser first.
      const bool was_replaced = &period != &periods.back() || period.wants.size() > 1;
      if (!was_replaced && !object.distrusted.at(hub)) continue;
      if (std::ranges::any_of(period.wants, is_it, &Want::as_content)) return true;
    }
  }
  return std::ranges::any_of(object.doubtful, is_it);
}

void Older::add(Key key, const Content& content, Kept kept) {
  if (!is_intact(key)) return;
  constexpr std::array places{"in memory", "in the state", "with the object"};
  world_.timeline.say("judge", "object ", key, ": ", content, " is older, and that is kept ",
                      places.at(static_cast<int>(kept)));
  objects_.at(key).evidence.push_back({content, kept, world_.timeline.serial(), world_.now()});
}

std::vector<Content> Older::due_with(Key key, const std::optional<Content>& next) const {
  std::vector<Content> due;
  const std::vector<Evidence>& all = objects_.at(key).evidence;
  for (const Evidence& evidence : all) {
    if (evidence.kept != Kept::in_memory) continue;
    if (evidence.content == next) break;
    const auto carries_it = [&](const Evidence& other) {
      return other.kept == Kept::with_object && other.content == evidence.content && other.exact == evidence.exact;
    };
    if (std::ranges::none_of(all, carries_it)) due.push_back(evidence.content);
  }
  return due;
}

void Older::written(Key key, const std::optional<Content>& next, const std::vector<Content>& replaced) {
  Object& object = objects_.at(key);
  for (const Content& content : replaced) add(key, content, Kept::with_object);
  const auto is_undone = [&](const Evidence& evidence) { return evidence.content == next; };
  const bool had_before = std::ranges::any_of(object.evidence, [&](const Evidence& evidence) {
    return is_undone(evidence) && evidence.kept == Kept::with_object;
  });
  std::erase_if(object.evidence, is_undone);
  for (Evidence& evidence : object.evidence) evidence.exact |= next && next->number == evidence.content.number;
  object.stints.push_back({world_.timeline.serial(), next, had_before});
  object.intact = true;
}

// The evidence goes with the object.
void Older::lose(Key key) {
  Object& object = objects_.at(key);
  if (const auto& content = on_worker(key)) object.doubtful.insert(*content);
  object.evidence.clear();
  object.stints.push_back({world_.timeline.serial()});
  object.intact = false;
}

void Older::forget(Kept kept) {
  for (Key key = 0; key < objects_.size(); ++key) {
    // That of a deleted object has nowhere to be but in the state.
    const Kept lost = kept == Kept::in_state && !on_worker(key) ? Kept::with_object : kept;
    std::erase_if(objects_[key].evidence, [&](const Evidence& evidence) { return evidence.kept <= lost; });
  }
}

void Older::forget_heard_since(MonoTime when) {
  for (Object& object : objects_) {
    std::erase_if(object.evidence, [&](const Evidence& evidence) {
      return evidence.kept == Kept::in_memory && evidence.heard_at >= when;
    });
  }
}

void Older::spread_distrust() {
  for (Object& object : objects_) object.distrusted.fill(std::ranges::count(object.distrusted, true) > 0);
}

void Older::trust(HubId hub, Key key) {
  if (!std::exchange(objects_.at(key).distrusted.at(hub), false)) return;
  for (const Want& want : history_.wants_now(hub, key)) doubt(key, want.as_content());
}

}  // namespace hubtether::sim
