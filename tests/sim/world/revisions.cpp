#include "world/revisions.h"

#include "hubtether/core/text.h"

namespace hubtether::sim {
namespace {

constexpr const char* revision_annotation = "hubtether.io/revision";
constexpr const char* workers_annotation = "hubtether.io/workers";

// By Audience.
constexpr std::array<std::string_view, 5> selectors{"hubtether.io/worker notin (worker-1)", "ring=canary",
                                                    "ring in (canary,early)",
                                                    "hubtether.io/worker in (worker-1,worker-2)", ""};

int number_in(const std::string& text) { return static_cast<int>(parse_unsigned(text).value_or(0)); }

}  // namespace

bool Revision::selects(const Profile& profile) const {
  if (retired || audience == Audience::other_workers) return false;
  if (audience == Audience::canary) return profile.ring == Ring::canary;
  return audience != Audience::canary_and_early || profile.ring != Ring::none;
}

bool Revision::is_at(const Address& address) {
  return address.ns == bundle_namespace && address.name.find(".v") != std::string::npos;
}

Revision Revision::from_json(const Json& object) {
  const Json& annotations = at(object, "metadata", "annotations");
  const auto* const selector = std::ranges::find(selectors, text_at(annotations, workers_annotation));
  Revision revision{.number = number_in(text_at(annotations, revision_annotation)),
                    .audience = static_cast<Audience>(selector - selectors.begin()),
                    .retired = !at(object, "metadata", "labels").contains(bundle_label)};
  const Json manifests = manifests_in_bundle(object);
  for (const Json& manifest : elements(manifests)) {
    const Key key = key_of({.name = text_at(manifest, "metadata", "name")});
    revision.app = app_of(key);
    revision.manifests[key] = {Rendered::from_json(manifest).content, at(manifest, "data").contains("value")};
  }
  return revision;
}

Json Revision::to_json(const Address& address) const {
  Json items;
  for (const auto& [key, manifest] : manifests) {
    Json& item = items.emplace_back(manifest_for(key, manifest.content));
    if (manifest.reads_value) item["data"]["value"] = "${hubtether.values.size}";
  }
  Json object = bundle_with(items, address.kind);
  Json& metadata = object["metadata"];
  metadata["labels"]["hubtether.io/revision-of"] = app_name(app);
  if (!retired) metadata["labels"][bundle_label] = "yes";
  metadata["annotations"] = {{"hubtether.io/app", app_name(app)}, {revision_annotation, std::to_string(number)}};
  if (audience != Audience::everyone)
    metadata["annotations"][workers_annotation] = selectors.at(static_cast<int>(audience));
  return object;
}

std::ostream& operator<<(std::ostream& out, const Revision& revision) {
  out << "for [" << selectors.at(static_cast<int>(revision.audience)) << ']' << (revision.retired ? ", retired" : "");
  for (const auto& [key, manifest] : revision.manifests) {
    out << ", " << key << "=v" << manifest.content << (manifest.reads_value ? " with the value" : "");
  }
  return out;
}

Rendered Rendered::from_json(const Json& object) {
  return {number_in(text_at(object, "data", "content")), number_in(text_at(object, "data", "value"))};
}

std::ostream& operator<<(std::ostream& out, const Rendered& rendered) {
  out << 'v' << rendered.content;
  return rendered.value != 0 ? out << " with value " << rendered.value : out;
}

int marked_revision(const Json& object) {
  return number_in(text_at(object, "metadata", "annotations", revision_annotation));
}

}  // namespace hubtether::sim
