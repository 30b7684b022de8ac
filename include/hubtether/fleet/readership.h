// Which workers' rules read an object on a hub. Pure.
#pragma once

#include "hubtether/fleet/fleet_file.h"
#include "hubtether/rules/sources.h"

namespace hubtether::fleet {

using rules::SourceRef;

class Readership {
 public:
  enum class As { mirror, bundle, set, history };  // the last is a revision that is kept for a rollback

  struct Reader {
    std::string worker, rule;
    As as;
    Selector selector;
  };

  explicit Readership(const FleetFile& file) : file_(file) {}

  // What to watch for the sources of any number of workers. The records' collection comes first.
  static std::vector<kube::Query> collections(const FleetFile& file);

  bool add(const std::string& worker);  // true if it is new
  std::vector<const Reader*> readers(const SourceRef& source, const Labels& labels) const;
  bool is_private(const std::string& ns, const std::string& worker) const;  // no other worker reads anything there

 private:
  const FleetFile& file_;
  std::set<std::string> workers_;
  std::map<SourceRef, std::vector<Reader>> readers_;  // by type and namespace. An empty one is for a kind that has none
  std::map<std::string, std::set<std::string>> workers_in_;  // by namespace
};

}  // namespace hubtether::fleet
