// The files of one bundle, read as `kubectl apply -f` would read them.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::rules::bundles {

struct Manifest {
  Desired entry;      // in the namespace that it names, if any
  std::string where;  // "web.yaml:12"
};

struct Contents {
  std::vector<Manifest> manifests;
  std::map<Key, std::string> skipped;  // and why
  std::string mistake;                 // the first, by key and line
  std::set<Key> kept;                  // these three as in SourceResult
  std::set<std::string> mentioned;
  bool opaque = false;
};

// `bundle` is a ConfigMap or a Secret.
Contents read_files(const Json& bundle, const std::string& source);

}  // namespace hubtether::rules::bundles
