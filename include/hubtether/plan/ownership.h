// Whose an object is, and whether it is as desired. Pure.
#pragma once

#include <memory>

#include "hubtether/core/digest.h"
#include "hubtether/rules/rule.h"

namespace hubtether::plan {

using rules::Key;
using rules::Mode;
using rules::Side;

struct LiveObject;

struct Owner {
  std::string agent;   // worker.namespace, which tells two installations on one worker apart
  std::string worker;  // the record's name, which tells the workers on one hub apart

  std::string selector(Side side) const;

  // The one definition of "the agent's". `wanted_as` is the object as last seen, if a source wants it: such an object
  // stays the agent's when drift removes its marks. For one that no source wants, that is an operator's way to keep it.
  bool owns(Side side, const Json& object, const LiveObject* wanted_as = nullptr) const;
};

// A rule's entry, with the digest that is stored on the object.
struct DesiredObject : rules::Desired {
  DesiredObject(rules::Desired entry, std::size_t rule_index, const std::string& rule_name);

  std::size_t rule;
  Digest digest;  // of what is written; not of the source or the hub, so that a move between them writes nothing
};
using DesiredPtr = std::shared_ptr<const DesiredObject>;

// All that is kept of a stored object.
struct LiveObject {
  std::string uid, version;
  std::string rule;        // as marked; may be empty
  std::string finalizers;  // only while terminating
  Digest applied;          // as marked; none unless every mark is intact
  bool owned = false, keep = false, terminating = false;
  bool shared = false;  // another manager also holds one of our fields, and would keep it when we drop it
};

LiveObject summarise(Side side, const Json& object, const Owner& owner, const LiveObject* wanted_as = nullptr);

// Drops all of managedFields but what Owner::owns needs.
void trim_managed_fields(Json& object);

// The body to apply, with the marks of ownership.
Json marked(const DesiredObject& desired, const std::string& rule_name, const Owner& owner);

// A merge patch that removes the marks and nothing else.
Json unmarking(Side side);

// Whether the object has every desired field with the desired value. An object can be right without this, as the server
// stores some values in a canonical form.
bool satisfies(const Json& object, const DesiredObject& desired);

// Of everything but status and the server's bookkeeping.
Digest content_digest(Json object);

// The manager other than the agent that wrote last, or "".
std::string last_rival(const Json& object);

// managedFields in which no other manager shares a field of ours; with `everything`, in which every field outside
// metadata and status is ours. Nothing if that is so already.
std::optional<Json> sole_ownership(const Json& object, bool everything);

}  // namespace hubtether::plan
