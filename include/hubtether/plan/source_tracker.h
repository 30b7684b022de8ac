// Keeps the object table in step with one rule's results on one hub, source by source. By comparing each source with
// its last result, it tells an object that was deleted from one that is merely missing. Pure.
#pragma once

#include "hubtether/plan/caches.h"

namespace hubtether::plan {

class SourceTracker {
 public:
  // On which sides a change may have gone unseen since the last update, by Side.
  using Gaps = std::array<bool, 2>;

  // `objects` and `rule` must outlive it.
  SourceTracker(ObjectTable& objects, Origin origin, const rules::Rule& rule)
      : objects_(objects), origin_(origin), rule_(rule) {}

  // `sources` are all that the rule has. Returns those that failed.
  SourceFailures update(rules::SourceResults sources, Gaps gaps);

 private:
  struct Tracked {
    DesiredPtr object;
    std::string version;  // of its source, when that last wanted it
    std::string uid;      // likewise
    WriteStamp written;   // likewise
  };
  using TrackedBySource = std::map<std::string, std::map<Key, Tracked>>;

  DesiredPtr set(rules::Desired desired, const std::string& source_uid, Gaps gaps);
  std::optional<Tracked> withdraw(const Tracked& tracked, const rules::SourceResults& sources, Gaps gaps);

  ObjectTable& objects_;
  Origin origin_;
  const rules::Rule& rule_;
  TrackedBySource tracked_;
};

}  // namespace hubtether::plan
