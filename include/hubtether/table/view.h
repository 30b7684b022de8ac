// The table together with how far it can be trusted, read-only, and the questions that need both. Pure.
#pragma once

#include "hubtether/table/caches.h"

namespace hubtether::table {

struct View {
  const std::vector<rules::Rule>& rules;
  const ObjectTable& objects;
  const Caches& caches;

  const RuleCache& cache_of(std::size_t rule) const { return caches.of_hub(*objects.followed())[rule]; }
  std::optional<std::size_t> leftovers() const;  // the rule that takes them, if there is one
};

// The rule that a live object belongs to. If that has left the config, the rule that takes leftovers.
std::optional<std::size_t> rule_of(const View& view, const Entry& entry);

// An orphan may have moved to any rule that can own it, so each of them must have shown that it has not.
// Why the orphan of `rule` cannot be judged yet; empty text if that is only a matter of moments.
std::optional<std::string> prune_obstacle(const View& view, const Entry& entry, std::size_t rule);
// Whether every watch is open that would show a new source for the object, or a change of the object itself.
bool is_watched(const View& view, const Key& key);

// Whether every list that the followed hub needs has ended in one of these ways.
enum class Lists { whole_or_not_served, whole_or_failing };
bool is_loaded(const View& view, Lists lists);
// The same, and every object that a rule may own has been listed.
bool has_seen_every_object(const View& view, Lists lists = Lists::whole_or_not_served);

}  // namespace hubtether::table
