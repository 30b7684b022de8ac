// How an object can be deleted and created again, so that no pod of a StatefulSet and no volume goes with it. Pure.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::apply {

// Why `live` must not be replaced by `wanted` at all, with the remedy; empty if it may be.
std::string why_never_recreated(const rules::Key& key, const Json& live, const Json& wanted);

// Whether the delete must orphan what the object owns. `claim_owners` are the uids of whatever owns a volume claim in
// its namespace; nothing if the claims cannot be listed.
bool must_orphan(const rules::Key& key, const std::string& uid,
                 const std::optional<std::set<std::string>>& claim_owners);

}  // namespace hubtether::apply
