// The files of one bundle, read as `kubectl apply -f` would read them.
#pragma once

#include "hubtether/core/yaml.h"
#include "hubtether/rules/rule.h"

namespace hubtether::rules::bundles {

// For all files of one bundle together: as text, with gzip and aliases expanded, and as JSON, with values filled in.
// The agent may hold the JSON three times: for each of two hubs, and while it reads a change.
inline constexpr std::size_t max_bundle_bytes = max_yaml_bytes, max_rendered_bytes = std::size_t{8} << 20;

struct Troubles {
  std::string mistake;              // the first, by key and line
  std::set<std::string> mentioned;  // these two as in SourceResult
  bool opaque = false;
};

// `where` is like "web.yaml:12". An error is a mistake in the bundle, and the reading goes on.
using TakeManifest = std::function<Result<>(const Json& written, const std::string& where)>;

// `bundle` is a ConfigMap or a Secret.
Troubles read_files(const Json& bundle, const TakeManifest& take);

}  // namespace hubtether::rules::bundles
