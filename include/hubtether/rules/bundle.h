// What the agent and `fleet apply` must read alike in a bundle: its annotations, and its manifests for one worker.
#pragma once

#include "hubtether/rules/catalog.h"
#include "hubtether/rules/profile.h"

namespace hubtether::rules {

inline constexpr Revision max_revision = (Revision{1} << 53U) - 1;  // every JSON reader gets these right

std::vector<std::string> bundle_summary();  // JSON pointers to what decides which bundles stand

// Each takes a bundle, or only its metadata.
const std::string& app_of(const Json& bundle);
Result<Selector> selector_of(const Json& bundle);
Result<Revision> revision_of(const Json& bundle);
Result<Release> release_of(const Json& bundle);  // it fails for a mistake in any of these annotations

// What the worker would make of this bundle. Kinds that Kubernetes does not have are taken to be namespaced.
SourceResult preview(const Json& bundle, const BundleOptions& options, const Profile& worker);

// All of a bundle that can be right for one worker and wrong for another. It is parsed once, and is then quick to check
// for thousands. preview() finds the other mistakes.
class Outline {
 public:
  static Result<Outline> of(const Json& bundle);  // an error starts with a key and a line

  // So does this one.
  Result<> check(const BundleOptions& options, const Profile& worker) const;

  Digest digest;          // of the manifests, however they were saved
  std::string lookalike;  // the first manifest with `${hubtether.` that starts no placeholder, by key and line

 private:
  struct Use {
    std::string where;  // first
    std::size_t count = 0;
  };
  struct Size {
    std::string where;
    std::size_t fixed_bytes = 0;  // as JSON, without the placeholders
  };
  // The fields that say which object a manifest is, and how it is treated.
  struct Head {
    std::string where;
    Json fields;
    bool is_skipped = false;
    std::optional<Key> key;  // unless it depends on the worker
  };

  Result<> take(const Json& written, const std::string& where);
  Result<> check_values(const Profile& worker) const;

  std::size_t fixed_bytes_ = 0;                                 // of all manifests
  std::map<std::map<std::string, std::size_t>, Size> largest_;  // of the manifests that have just these placeholders
  std::map<std::string, Use> placeholders_;
  std::map<std::string, Head> heads_;  // one of each sort
};

}  // namespace hubtether::rules
