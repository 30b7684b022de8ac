#include "judge/standings.h"

namespace hubtether::sim {
namespace {

template <typename Spans, typename Value>
void begin_span(Spans& spans, Value value, Serial since) {
  if (!spans.empty() && spans.back().value == value) return;
  if (!spans.empty()) spans.back().until = since;
  spans.push_back({std::move(value), since});
}

}  // namespace

Standing Standing::among(const std::vector<const Revision*>& revisions, const Profile& profile) {
  const auto rank = [&](const Revision* revision) { return revision->selects(profile) ? revision->number : 0; };
  const auto highest = std::ranges::max_element(revisions, {}, rank);
  if (highest == revisions.end() || rank(*highest) == 0) return {};

  Standing standing{.revision = (*highest)->number};
  standing.is_outranked = std::ranges::any_of(
      revisions, [&](const Revision* other) { return !other->retired && other->number > standing.revision; });
  for (const auto& [key, manifest] : (*highest)->manifests) {
    standing.lacks_value |= manifest.reads_value && profile.value == 0;
    standing.objects[key] = {manifest.content, manifest.reads_value ? profile.value : 0};
  }
  if (standing.lacks_value) standing.objects.clear();
  return standing;
}

std::optional<Rendered> Standing::object(Key key) const {
  const auto found = objects.find(key);
  return found != objects.end() ? std::optional(found->second) : std::nullopt;
}

Standings::Standings(World& world) {
  for (const HubId hub : world.setup.hubs) {
    bundles_.at(hub).assign(world.setup.apps, {Bundles{}});
    world.servers[hub].store().observe([this, hub](const Version& version) { note(hub, version); });
  }
}

void Standings::note(HubId hub, const Version& version) {
  if (version.address.kind == &clusters)
    return begin_span(profiles_.at(hub), Record::from_json(version.object).profile, version.serial);
  if (!Revision::is_at(version.address)) return;
  const Revision& revision = revisions_[&version] = Revision::from_json(version.object);
  std::vector<Bundles>& spans = bundles_.at(hub).at(revision.app);
  std::vector<const Revision*> stored = spans.back().value;
  std::erase_if(stored, [&](const Revision* other) { return other->number == revision.number; });
  if (version.exists) stored.push_back(&revision);
  begin_span(spans, std::move(stored), version.serial);
}

Standing Standings::now(HubId hub, App app) const {
  return Standing::among(bundles_.at(hub).at(app).back().value, profiles_.at(hub).back().value);
}

bool Standings::has_stood(HubId hub, App app, Serial since, Serial until, const Test& test) const {
  const auto is_within = [&](const auto& span) { return span.since <= until && since < span.until; };
  for (const Span<Profile>& profile : profiles_.at(hub)) {
    for (const Bundles& bundles : bundles_.at(hub).at(app)) {
      if (is_within(profile) && is_within(bundles) && test(Standing::among(bundles.value, profile.value))) return true;
    }
  }
  return false;
}

std::optional<Serial> Standings::first_fenced(HubId hub, App app, const Test& test) const {
  for (const Span<Profile>& profile : profiles_.at(hub)) {
    for (const Bundles& bundles : bundles_.at(hub).at(app)) {
      if (bundles.since < profile.until && test(Standing::among(bundles.value, profile.value)))
        return std::max(bundles.since, profile.since);
    }
  }
  return std::nullopt;
}

}  // namespace hubtether::sim
