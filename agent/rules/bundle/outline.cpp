// Checks a bundle for many workers, away from them.
#include "contents.h"
#include "files.h"
#include "hubtether/core/marks.h"
#include "hubtether/rules/helm.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace {

constexpr std::size_t quotes = 2;  // around a string in JSON

bool is_usually_namespaced(const Key& key) { return !is_known_cluster_scoped(key.group, key.kind); }

Json head_of(const Json& written) {
  Json head = {{"apiVersion", at(written, "apiVersion")}, {"kind", at(written, "kind")}};
  for (const char* field : {"name", "namespace"}) head["metadata"][field] = at(written, "metadata", field);
  for (const char* key : {marks::keep, marks::ignore, marks::recreate}) {
    if (const Json& value = at(written, "metadata", "annotations", key); may_have_placeholder(value))
      head["metadata"]["annotations"][key] = value;
  }
  return head;
}

// The fixed text of a name is right or wrong for all workers alike.
std::string sort_of(Json head) {
  Json& name = head["metadata"]["name"];
  Placeholders in_name;
  find_placeholders(name, in_name);
  std::size_t fixed = text(name).size();
  for (const auto& [placeholder, count] : in_name.counts) fixed -= placeholder.size() * count;
  name = {in_name.counts, fixed > 0};
  return dump(head);
}

Result<> check_placement(const Key& key, bool is_skipped, const BundleOptions& options) {
  if (key.kind == "Secret" && key.group.empty() && options.kind != "Secret")
    return fail(key.str() + " would be stored in a ConfigMap; use --rule with a bundle rule of kind: Secret");
  if (is_skipped) return {};
  return bundles::namespace_for(key, is_usually_namespaced(key), options).map([](const std::string&) {});
}

Result<> check_head(Json head, const BundleOptions& options, const Profile& worker) {
  std::size_t bytes_left = bundles::max_rendered_bytes;
  return fill_in(head, worker, bytes_left)
      .and_then([&] { return manifest_entry(head, ""); })
      .and_then([&](const Desired& entry) { return check_placement(entry.key, false, options); });
}

}  // namespace

SourceResult preview(const Json& bundle, const BundleOptions& options, const Profile& worker) {
  return bundles::render_bundle(bundle, name_of(bundle), options, worker, is_usually_namespaced);
}

Result<> Outline::take(const Json& written, const std::string& where) {
  const std::string as_json = dump(written);
  digest = Digest::of(digest.hex() + as_json);
  Head head{where, head_of(written), !helm::why_skipped(written).empty()};
  if (head.is_skipped || !may_have_placeholder(head.fields)) head.key = key_of(Side::worker, written);
  if (!head.is_skipped) {
    if (const auto entry = manifest_entry(written, ""); !entry && !may_have_placeholder(written))
      return fail(entry.error());
    Placeholders found;
    find_placeholders(written, found);
    if (found.has_lookalike && lookalike.empty()) lookalike = where;
    std::size_t fixed_bytes = as_json.size();
    for (const auto& [placeholder, count] : found.counts) {
      placeholders_.try_emplace(placeholder, Use{where}).first->second.count += count;
      fixed_bytes -= count * (dump(placeholder).size() - quotes);
    }
    if (Size& largest = largest_[found.counts]; fixed_bytes > largest.fixed_bytes) largest = {where, fixed_bytes};
    fixed_bytes_ += fixed_bytes;
    if (auto fits = bundles::check_rendered_size(fixed_bytes_); !fits) return fits;
  }
  const std::string sort = sort_of(head.fields) + (head.is_skipped ? " skipped" : "");
  heads_.try_emplace(sort, std::move(head));
  return {};
}

Result<Outline> Outline::of(const Json& bundle) {
  Outline outline;
  const bundles::Troubles troubles = bundles::read_files(
      bundle, [&](const Json& written, const std::string& where) { return outline.take(written, where); });
  if (!troubles.mistake.empty()) return fail(troubles.mistake);
  return outline;
}

Result<> Outline::check_values(const Profile& worker) const {
  std::map<std::string_view, std::size_t> value_bytes;  // as JSON, by placeholder
  const auto filled_in = [&](std::size_t bytes, const std::string& placeholder, std::size_t count) {
    return bytes + count * value_bytes.at(placeholder) - count * quotes;
  };
  std::size_t rendered_bytes = fixed_bytes_;
  for (const auto& [placeholder, use] : placeholders_) {
    Json value = placeholder;
    std::size_t bytes_left = bundles::max_rendered_bytes;
    if (const auto filled = fill_in(value, worker, bytes_left); !filled) return fail(use.where, filled.error());
    value_bytes[placeholder] = dump(value).size();
    rendered_bytes = filled_in(rendered_bytes, placeholder, use.count);
    if (const auto fits = bundles::check_rendered_size(rendered_bytes); !fits) return fail(use.where, fits.error());
  }
  for (const auto& [counts, largest] : largest_) {
    std::size_t bytes = largest.fixed_bytes;
    for (const auto& [placeholder, count] : counts) bytes = filled_in(bytes, placeholder, count);
    if (const auto fits = bundles::check_manifest_size(bytes); !fits) return fail(largest.where, fits.error());
  }
  return {};
}

Result<> Outline::check(const BundleOptions& options, const Profile& worker) const {
  if (auto checked = check_values(worker); !checked) return checked;
  for (const auto& [sort, head] : heads_) {
    const auto placed =
        head.key ? check_placement(*head.key, head.is_skipped, options) : check_head(head.fields, options, worker);
    if (!placed) return fail(head.where, placed.error());
  }
  return {};
}

}  // namespace hubtether::rules
