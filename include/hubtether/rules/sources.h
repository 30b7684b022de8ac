// Sources apart from any one hub: what a copy of one is, and how a worker hands one back. Pure.
#pragma once

#include "hubtether/core/selector.h"
#include "hubtether/rules/rule.h"

namespace hubtether::rules {

struct SourceRef {
  std::string api_version, kind, ns, name;

  static SourceRef of(const Json& object);
  Key key() const;
  std::string str() const { return key().str(); }
  bool is_secret() const { return api_version == "v1" && kind == "Secret"; }
  auto operator<=>(const SourceRef&) const = default;
};

Labels labels_of(const Json& object);

// Every cluster makes its own of these.
bool is_cluster_local(const Key& key, const Json& object);

// What its author wrote, and so what is the same on every hub. Unlike portable(), it keeps this agent's annotations.
Json authored_part(Json source);
Digest content_of_source(Json source);

// A worker's word that a hub lacks a source, has it older, or has missed its deletion.
struct Offer {
  std::string rule;
  SourceRef source;
  Json manifest;      // null for a deletion
  Digest replaces;    // what the worker saw on the hub, by seen_by(); none if it saw nothing
  std::string doubt;  // why it may be wrong to take it, as a sentence about the source
  Json before;        // as the hub has it, if the manifest drops a field. It is not handed in

  Json to_json() const;
  static Offer from_json(const Json& json);
};

// All that a worker with this rule knows of a source on a hub.
Digest seen_by(const Rule& rule, Json source);

// An object on the worker whose source the hub has missed, and the worker cannot give back.
struct Loss {
  std::string object, why;
};

}  // namespace hubtether::rules
