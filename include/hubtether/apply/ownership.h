// Whose an object is, and the marks that say so. Pure.
#pragma once

#include <memory>

#include "hubtether/apply/lineage.h"
#include "hubtether/rules/rule.h"

namespace hubtether::apply {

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
  DesiredObject(rules::Desired entry, std::size_t rule_index, const rules::Rule& of_rule);

  std::size_t rule;
  bool once;      // a Job that removes itself when it is done
  Digest digest;  // of what is written; not of the source or the hub, so that a move between them writes nothing

  // Whether writing it could take the worker back, and what the rollback guard knows it by.
  bool is_guarded() const;
  ContentId content() const { return content_id(intent == Digest{} ? digest : intent); }
};
using DesiredPtr = std::shared_ptr<const DesiredObject>;

// All that is kept of a stored object.
struct LiveObject {
  struct Details {
    std::string finalizers;  // only while terminating
    std::string why_unhealthy;
    std::string defined_kind;  // of a CRD
    Lineage replaced;
    bool operator==(const Details&) const = default;
  };

  std::string uid, version;
  std::string rule;  // as marked; may be empty
  Digest applied;    // as marked; none unless every mark is intact
  bool owned = false, keep = false, terminating = false;
  bool shared = false;    // another manager also holds one of our fields, and would keep it when we drop it
  bool restored = false;  // not owned, but its marks name this agent and this very object, as from a backup
  std::shared_ptr<const Details> extra;  // most objects have none

  const Details& details() const;
  bool may_take(const DesiredObject& desired) const { return owned || restored || desired.adopt; }
};

LiveObject summarise(Side side, const Json& object, const Owner& owner, const LiveObject* wanted_as = nullptr);

// The object with the marks of ownership.
Json marked(Json object, const DesiredObject& desired, const std::string& rule_name, const Owner& owner,
            Lineage replaced = {});

// A merge patch that removes the marks and nothing else.
Json unmarking(Side side);

// Of everything but status, the server's bookkeeping, and the values of annotations that `desired` does not name.
// Others may change those between any two requests.
Digest content_digest(Json object, const DesiredObject& desired);

}  // namespace hubtether::apply
