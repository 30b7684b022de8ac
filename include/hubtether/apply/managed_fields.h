// The API server's record of which manager holds which field of an object. Pure.
#pragma once

#include <optional>
#include <string>

#include "hubtether/core/field_path.h"

namespace hubtether::apply {

// The set of fields that the agent has applied; null if the server lists no such apply.
const Json* our_fields(const Json& object);

// Drops all of managedFields but what Owner::owns needs.
void trim_managed_fields(Json& object);

// Whether the set has every field of `desired`. Whoever changes a field takes it from us, and that is the only sign of
// a key added to an atomic map.
bool holds_all(const Json& fields, const Json& desired);

// Whether another manager also holds one of our fields, and would keep it when we drop it.
bool is_shared(const Json& object);

// As much of the value at `path` as the agent holds; nothing if it holds none of it.
std::optional<Json> our_part(const Json& object, FieldSteps path);

// Whether the field lies inside a list or a map that is managed only as a whole.
bool is_inside_atomic(const Json& object, FieldSteps path);

// The count of replicas, if a manager other than kubectl has set it through the scale subresource.
std::optional<FieldPath> autoscaled_field(const Json& object);

// The manager other than the agent that wrote last, or "".
std::string last_rival(const Json& object);

// managedFields that all name the API version in which the object was read. Nothing if they do already.
std::optional<Json> managers_in_one_version(const Json& object);

// managedFields in which no other manager shares a field of ours; with `everything`, in which every field outside
// metadata and status is ours. Nothing if that is so already.
std::optional<Json> sole_ownership(const Json& object, bool everything);

}  // namespace hubtether::apply
