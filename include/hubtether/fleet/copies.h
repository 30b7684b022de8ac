// What each hub has of every object that `fleet sync` watches, as digests. It decides nothing. Pure.
#pragma once

#include "hubtether/fleet/readership.h"

namespace hubtether::fleet {

// The annotation on a standby's copy, by which any later process knows that the Active has had that content. The
// digests are keyed by the Active's identity, so they say nothing of another cluster, or of a Secret's data.
struct CopyMark {
  Digest has, from;     // they differ if the standby's server changed what it was sent
  std::string version;  // on the Active
  std::string record;   // the uid there of one reader's record, which a restore through the API changes

  static Digest keyed(const std::string& identity, const Digest& content) {
    return Digest::of(identity + content.hex());
  }
  static CopyMark on(const Json& object);
  std::string str() const { return has.hex() + "." + from.hex() + "." + version + "." + record; }
};

struct Copy {
  Digest content, attributes;  // the latter only counts for a record
  Labels labels;
  CopyMark mark;
  std::string anchors;  // its finalizers and owners as JSON, which an update must keep
  std::vector<SourceRef> mapped_secrets;
  bool is_source = true;  // and neither the cluster's own nor some worker's record
  bool is_terminating = false, is_relocating = false;

  static Copy of(Json object);
};

// One object on one hub.
struct Slot {
  std::unique_ptr<const Copy> copy;
  std::string version;  // of the copy, or of its deletion
  Sequence changed = 0, listed = 0;
  bool was_watched = false;  // its last change
};

// Only the metadata that an update must keep.
Json anchors_of(const Json& metadata);

}  // namespace hubtether::fleet
