#include "hubtether/table/view.h"

#include <algorithm>

namespace hubtether::table {
namespace {

bool writes_to(const rules::Rule& rule, const rules::WatchSpec& target) {
  return (rule.any_kind && target.side == Side::worker) || std::ranges::count(rule.targets, target) > 0;
}

}  // namespace

std::optional<std::size_t> View::leftovers() const {
  const auto found = std::ranges::find_if(rules, &rules::Rule::takes_leftovers);
  return found != rules.end() ? std::optional<std::size_t>(found - rules.begin()) : std::nullopt;
}

std::optional<std::size_t> rule_of(const View& view, const Entry& entry) {
  const auto& live = entry.second.live;
  if (!live || !live->owned) return std::nullopt;
  const bool unmarked_copy = entry.first.side == Side::hub && live->rule.empty();
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    if ((unmarked_copy || view.rules[rule].name == live->rule) && view.rules[rule].may_own(entry.first)) return rule;
  }
  return entry.first.side == Side::worker ? view.leftovers() : std::nullopt;
}

std::optional<std::string> prune_obstacle(const View& view, const Entry& entry, std::size_t rule) {
  const auto because = [&](std::size_t other, const char* what) {
    return "not pruned while rule " + view.rules[other].name + what;
  };
  for (std::size_t other = 0; other < view.rules.size(); ++other) {
    if (!view.rules[other].may_own(entry.first)) continue;
    const RuleCache& cache = view.cache_of(other);
    if (cache.state.loading()) return "";
    if (cache.state.failing() || cache.failures.blind) return because(other, " cannot list its sources");
    if (cache.failures.opaque) return because(other, " has a source that cannot be read");
    if (cache.failures.named.contains(entry.first) || cache.failures.mentioned.contains(entry.first.name)) {
      return because(other, " has a failing source that names it");
    }
  }
  const auto* target = view.caches.target_of(entry.first);
  if (target == nullptr || !target->second.state.whole()) return "";
  // The brake compares with all of the rule's objects, whatever their kind.
  for (const auto& [spec, cache] : view.caches.targets()) {
    if (cache.state.loading() && writes_to(view.rules[rule], spec)) return "";
  }
  const auto& orphan = entry.second.orphan;
  const SourceFailures& failures = view.cache_of(rule).failures;
  const bool missing = !orphan || orphan->cause() == Orphan::Cause::missing;
  if (missing && failures.incomplete) return because(rule, " has a failing source");
  if (!missing && failures.sources.contains(orphan->source.id.value_or(apply::unknown_source)))
    return "not pruned while the source that it has left is failing";
  return std::nullopt;
}

bool is_watched(const View& view, const Key& key) {
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    if (view.rules[rule].may_own(key) && !view.cache_of(rule).state.watching()) return false;
  }
  const auto* target = view.caches.target_of(key);
  return target != nullptr && target->second.state.watching();
}

bool is_loaded(const View& view, Lists lists) {
  if (!view.objects.followed()) return false;
  const auto& targets = view.caches.targets();
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    const CacheState& state = view.cache_of(rule).state;
    if (state.loading() || (lists == Lists::whole_or_not_served && state.failing() && !state.not_served()))
      return false;
    // A rule's targets are opened only after its own list, so for a moment they are not even loading.
    const auto is_open = [&](const rules::WatchSpec& target) { return targets.contains(target); };
    if (!std::ranges::all_of(view.rules[rule].targets, is_open)) return false;
  }
  return std::ranges::none_of(targets, [](const auto& target) { return target.second.state.loading(); });
}

bool has_seen_every_object(const View& view, Lists lists) {
  const auto is_former = [&](const rules::WatchSpec& spec) {
    const auto rule = view.leftovers();
    return rule && std::ranges::count(view.rules[*rule].targets, spec) > 0;
  };
  return is_loaded(view, lists) && std::ranges::all_of(view.caches.targets(), [&](const auto& target) {
           return target.second.state.whole() || target.second.state.not_served() || is_former(target.first);
         });
}

}  // namespace hubtether::table
