// The names and selectors in a config.
#include "hubtether/core/names.h"
#include "hubtether/core/selector.h"

#include "hubtether/core/text.h"
#include "sections.h"

namespace hubtether::config {
namespace {

std::string expanded(const Field& field, const std::string& worker) {
  if (worker.empty() && field.text().find(worker_variable) != std::string::npos)
    field.refuse(std::string(worker_variable) + " stands for cluster.name, which is not set");
  return with_worker(field.text(), worker);
}

}  // namespace

std::string namespace_in(const Field& field, const std::string& worker, const std::string& fallback) {
  if (!field) return fallback;
  std::string name = expanded(field, worker);
  if (!is_dns_label(name)) field.refuse("\"" + shorten(name, 80) + "\" is not a namespace's name");
  return name;
}

// A value that a template left out must not select everything.
std::string selector_in(const Field& parent, const std::string& worker) {
  const Field field = parent["labelSelector"];
  if (!field && parent.has("labelSelector")) field.refuse("has no value; leave the key out to select everything");
  const std::string selector = expanded(field, worker);
  field.check(check_label_selector(selector));
  return std::string(trim(selector));
}

std::string object_name_in(const Field& field) { return field.text_where(is_dns_subdomain, "an object's name"); }
std::string api_version_in(const Field& field) { return field.required().text_where(is_api_version, "an apiVersion"); }
std::string kind_in(const Field& field, const std::string& fallback) {
  return field.text_where(is_kind, "a kind", fallback);
}

// They appear in logs, metrics and annotations.
std::string own_name_in(const Field& field) {
  return field.required().text_where([](std::string_view name) { return as_label_value(std::string(name)) == name; },
                                     "a name of up to 63 letters, digits, dots, dashes and underscores");
}

}  // namespace hubtether::config
