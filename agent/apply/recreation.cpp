#include "hubtether/apply/recreation.h"

#include <fmt/core.h>

#include "hubtether/rules/kinds.h"

namespace hubtether::apply {
namespace {

bool is_stateful_set(const rules::Key& key) { return key.group == "apps" && key.kind == "StatefulSet"; }

std::int64_t replicas_of(const Json& workload) {
  const Json& count = at(workload, "spec", "replicas");
  return count.is_null() ? 1 : integer(count);
}

}  // namespace

std::string why_never_recreated(const rules::Key& key, const Json& live, const Json& wanted) {
  constexpr const char* remedy = "undo the change, or delete the object yourself";
  if (rules::is_cascading(key)) return fmt::format("the agent never recreates a {}: {}", key.kind, remedy);
  if (!is_stateful_set(key)) return "";
  // The new one is created only once the old one has gone, and must then take over every pod.
  if (at(live, "spec", "selector") != at(wanted, "spec", "selector"))
    return fmt::format("a StatefulSet with another selector would not take over its pods: {}", remedy);
  if (replicas_of(wanted) >= replicas_of(live)) return "";
  return fmt::format("created again, it would lose pods: set replicas to {} in its manifest for this change",
                     replicas_of(live));
}

// A custom resource may own a claim through others, or own a Namespace or a CRD if it is in no namespace.
bool must_orphan(const rules::Key& key, const std::string& uid,
                 const std::optional<std::set<std::string>>& claim_owners) {
  if (is_stateful_set(key) || (claim_owners && claim_owners->contains(uid))) return true;
  return !rules::is_built_in(key.group) && (key.ns.empty() || !claim_owners || !claim_owners->empty());
}

}  // namespace hubtether::apply
