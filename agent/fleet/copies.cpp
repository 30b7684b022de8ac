#include "hubtether/fleet/copies.h"

#include "hubtether/core/marks.h"
#include "hubtether/fleet/attributes.h"
#include "hubtether/rules/objects.h"

namespace hubtether::fleet {

CopyMark CopyMark::on(const Json& object) {
  const auto parts = split(text_at(object, "metadata", "annotations", marks::copied), '.');
  if (parts.size() != 4 || !parse_unsigned(parts[2])) return {};
  return {Digest::from_hex(parts[0]), Digest::from_hex(parts[1]), std::string(parts[2]), std::string(parts[3])};
}

Json anchors_of(const Json& metadata) {
  Json anchors = Json::object();
  for (const char* field : {"finalizers", "ownerReferences"}) {
    if (metadata.contains(field)) anchors[field] = metadata[field];
  }
  return anchors;
}

Copy Copy::of(Json object) {
  Copy copy{.labels = rules::labels_of(object),
            .mark = CopyMark::on(object),
            .anchors = dump(anchors_of(at(object, "metadata"))),
            .is_terminating = hubtether::is_terminating(object),
            .is_relocating = rules::is_relocating(object)};
  copy.is_source = !rules::is_cluster_local(SourceRef::of(object).key(), object) && defect_of(object).empty() &&
                   election::stored_claim(object).is_null() && !copy.labels.contains(marks::enrolled_label);
  copy.attributes = Digest::of(dump(with_attributes(Json::object(), attributes_of(object), {})));
  if (text_at(object, "kind").ends_with("SyncSet")) {
    for (const auto& [ns, name] : rules::secrets_mapped_in(object))
      copy.mapped_secrets.push_back({"v1", "Secret", ns, name});
  }
  copy.content = rules::content_of_source(std::move(object));
  return copy;
}

}  // namespace hubtether::fleet
