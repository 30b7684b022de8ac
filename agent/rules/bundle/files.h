// The files of one bundle, read as `kubectl apply -f` would read them.
#pragma once

#include "hubtether/core/yaml.h"
#include "hubtether/rules/rule.h"

namespace hubtether::rules::bundles {

// For all files of one bundle together, with gzip and aliases expanded. Its values may add as many bytes again.
inline constexpr std::size_t max_bundle_bytes = max_yaml_bytes;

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
