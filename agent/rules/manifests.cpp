#include "hubtether/rules/manifests.h"

#include "hubtether/core/names.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace {

// A value of the wrong type would otherwise be taken for absent, and the object would land elsewhere or lose labels.
Result<> check_metadata(const Json& metadata) {
  for (const char* field : {"name", "namespace"}) {
    const Json& value = at(metadata, field);
    if (!value.is_null() && !value.is_string())
      return fail(std::string("metadata.") + field + " must be text; quote it");
  }
  for (const char* field : {"labels", "annotations"}) {
    const Json& value = at(metadata, field);
    if (!value.is_null() && !value.is_object()) return fail(std::string("metadata.") + field + " must be a map");
  }
  return {};
}

}  // namespace

Result<> for_each_manifest(const Json& document, const std::function<Result<>(const Json&)>& visit) {
  const std::string& kind = text_at(document, "kind");
  const bool is_list = kind == "List" || (kind.ends_with("List") && document.contains("items"));
  if (!is_list) return visit(document);
  const Json& items = at(document, "items");
  if (!items.is_null() && !items.is_array()) return fail("items must be a list");
  Result<> first_mistake;
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Json& item = items[index];
    Json typed;
    if (item.is_object() && !item.contains("kind") && !item.contains("apiVersion")) {  // as an API server lists them
      typed = item;
      typed["kind"] = kind.substr(0, kind.rfind("List"));
      typed["apiVersion"] = at(document, "apiVersion");
    }
    const Result<> visited = typed.is_null() ? for_each_manifest(item, visit) : visit(typed);
    if (!visited && first_mistake) first_mistake = fail("items[" + std::to_string(index) + "]", visited.error());
  }
  return first_mistake;
}

Result<> check_identity(const std::string& api_version, const Key& key) {
  if (!is_api_version(api_version) || !is_kind(key.kind)) return fail("a valid apiVersion and kind are required");
  if (key.name.empty()) return fail("a name is required");
  for (const std::string& step : {key.name, key.ns}) {
    if (step == "." || step == ".." || step.find_first_of("/%") != std::string::npos) {
      return fail("a name or a namespace cannot contain / or %, or be only dots");
    }
  }
  return {};
}

Json as_manifest(const Json& written) {
  Json manifest = portable(written);
  for (const char* field : {"finalizers", "ownerReferences"}) {
    if (const Json& value = at(written, "metadata", field); !is_blank(value)) manifest["metadata"][field] = value;
  }
  return manifest;
}

Result<Desired> manifest_entry(const Json& written, std::string source, const Json& more_labels) {
  if (!written.is_object()) return fail("a valid apiVersion and kind are required, and this is not even a map");
  Result<> valid = check_metadata(at(written, "metadata"));
  if (valid) valid = check_identity(text_at(written, "apiVersion"), key_of(Side::worker, written));
  if (!valid) return fail(valid.error());
  Json manifest = as_manifest(written);
  for (const auto& [key, value] : members(more_labels)) manifest["metadata"]["labels"][key] = value;
  Desired entry = own(Side::worker, manifest, std::move(source));
  entry.drops_nulls = true;
  return read_annotations(written, entry).map([&] { return std::move(entry); });
}

bool is_namespaced(const Key& key, Inputs& inputs) {
  return inputs.namespaced(key.group, key.kind, !is_known_cluster_scoped(key.group, key.kind));
}

std::string stored_namespace(const Key& key, const std::string& if_none, Inputs& inputs) {
  return !is_namespaced(key, inputs) ? "" : key.ns.empty() ? if_none : key.ns;
}

void move_to_namespace(Desired& entry, const std::string& ns) {
  if (entry.key.ns == ns) return;
  Json body = reparse(entry.body);
  body["metadata"]["namespace"] = ns;
  if (ns.empty()) body["metadata"].erase("namespace");
  entry.body = dump(body);
  entry.key.ns = ns;
}

}  // namespace hubtether::rules
