// Manifests are objects that someone wrote for the worker, as kubectl would read them. Bundles and SyncSets hold them.
#pragma once

#include "hubtether/rules/inputs.h"

namespace hubtether::rules {

// Visits the document, or each item if it is a List. It goes on after a mistake, and returns the first.
Result<> for_each_manifest(const Json& document, const std::function<Result<>(const Json&)>& visit);

// Whether these can name one object in a URL.
Result<> check_identity(const std::string& api_version, const Key& key);

// Unlike a mirrored object's, a manifest's finalizers and owners were written for the worker, and so they stay.
Json as_manifest(const Json& written);

// An entry that owns the object, with what its annotations ask for.
Result<Desired> manifest_entry(const Json& written, std::string source, const Json& more_labels = Json());

bool is_namespaced(const Key& key, Inputs& inputs);

// The namespace that the worker will store the object in, as far as the scope of its kind is known or usual.
std::string stored_namespace(const Key& key, const std::string& if_none, Inputs& inputs);

void move_to_namespace(Desired& entry, const std::string& ns);

}  // namespace hubtether::rules
