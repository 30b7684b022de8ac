// What the agent asks of one object: the desired body, less what is left to the cluster's own controllers. Pure.
#pragma once

#include "hubtether/apply/ownership.h"

namespace hubtether::apply {

struct Intent {
  Json body;                  // without the marks of ownership
  bool follows_live = false;  // it may be wrong for any later version of the live object
};

// For an apply. `live` is null if the object is to be created. An apply removes a field that the agent holds and does
// not send, so what the agent holds of a field that is left alone is sent as it stands. What is injected into a
// built-in kind is never sent.
// With `whole`, it is for a write that replaces whole lists or maps, and has all of each field that is left alone.
Intent intent_for(const DesiredObject& desired, const Json& live, bool whole = false);

// The body of a new object that is to take the place of `live`.
Json successor_of(const DesiredObject& desired, const Json& live);

// Whether the intent is the same whatever is live, and no one adds to the object's lists.
bool is_plain(const DesiredObject& desired);

// Whether the object has every desired field with the desired value. An object can be right without this, as the server
// stores some values in a canonical form.
bool satisfies(const Json& object, const DesiredObject& desired);

}  // namespace hubtether::apply
