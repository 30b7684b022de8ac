// One application or one set as a hub had it at one moment: its sources, and the objects that they want of this worker.
#pragma once

#include "hubtether/engine/packed_object.h"
#include "hubtether/holds/evidence.h"
#include "hubtether/rules/sources.h"

namespace hubtether::engine {

struct GroupId {
  std::size_t rule = 0;
  std::string kind, key;  // the key is NAMESPACE/NAME
  auto operator<=>(const GroupId&) const = default;
};

struct Snapshot {
  struct Source {
    rules::SourceRef ref;
    PackedObject object;
    bool stands = true;  // else another revision does, or it is for other workers
  };
  struct Object {
    holds::ObjectId key = 0;
    holds::ContentId wanted{}, had{};  // by the sources; by the worker
    bool operator==(const Object&) const = default;
  };

  std::vector<Source> sources;  // with the Secrets that a set maps. None if it is deleted
  std::vector<Object> objects;  // by key
  bool is_for_worker = false;
  bool has_failed = false;  // so none of it is applied

  const Source* find(const rules::SourceRef& ref) const;
  const Object* find(holds::ObjectId key) const;
  void note_had(holds::ObjectId key, const holds::ContentId& content);
  bool has(const Source& source) const;  // with the same content
  bool has_same_sources(const Snapshot& other) const;
  rules::Revision revision() const;  // that stands
};

// As it is stored. Of two for one group, that with the higher serial counts.
struct StoredSnapshot {
  GroupId group;
  std::uint64_t serial = 0;
  Snapshot snapshot;
  // The followed hub that is behind on it, and the contents that its sources had when that was first seen.
  std::string held_on;
  std::set<Digest> held_against;
};

std::string encode(const StoredSnapshot& stored, const std::vector<rules::Rule>& rules);
// Nothing if it is damaged, or its rule has left the config.
std::optional<StoredSnapshot> decode_snapshot(std::string_view bytes, const std::vector<rules::Rule>& rules);

}  // namespace hubtether::engine
