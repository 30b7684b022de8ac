// What one bundle comes to on one worker.
#pragma once

#include "hubtether/rules/bundle.h"

namespace hubtether::rules::bundles {

using IsNamespaced = std::function<bool(const Key&)>;

// As JSON: of one manifest, and of all together.
Result<> check_manifest_size(std::size_t bytes);
Result<> check_rendered_size(std::size_t bytes);

Result<std::string> namespace_for(const Key& key, bool is_namespaced, const BundleOptions& options);

// As a source of its own, under the name `source`.
SourceResult render_bundle(const Json& bundle, const std::string& source, const BundleOptions& options,
                           const Profile& worker, const IsNamespaced& is_namespaced);

}  // namespace hubtether::rules::bundles
