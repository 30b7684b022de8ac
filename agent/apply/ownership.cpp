#include "hubtether/apply/ownership.h"

#include <algorithm>
#include <boost/crc.hpp>

#include "hubtether/apply/health.h"
#include "hubtether/apply/managed_fields.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/bundle.h"
#include "hubtether/rules/helm.h"
#include "hubtether/rules/injected.h"
#include "hubtether/rules/objects.h"

namespace hubtether::apply {
namespace {

const char* owner_label(Side side) { return side == Side::worker ? marks::agent_label : marks::worker_label; }

std::string owner_value(Side side, const Owner& owner) {
  return side == Side::worker ? owner.agent : as_label_value(owner.worker);
}

const std::string& mark_of(const Json& object, const char* mark) {
  return text_at(object, "metadata", "annotations", mark);
}

bool names_itself(Side side, const Json& object) {
  return mark_of(object, marks::object) == rules::key_of(side, object).str();
}

// What is left alone is no reason to write.
Json without_ignored(const rules::Desired& desired) {
  Json body = reparse(desired.body);
  for (const std::string& pointer : desired.policy.ignore)
    erase_field(body, parse_pointer(pointer).value_or(FieldPath()));
  return body;
}

Digest digest_of(const rules::Desired& desired, const std::string& rule_name) {
  const std::string prefix = rule_name + (desired.keep ? " keep " : " ");
  if (desired.policy.ignore.empty()) return Digest::of(prefix + desired.body);
  return Digest::of(prefix + dump(without_ignored(desired)) + join(desired.policy.ignore, ","));
}

// Those of a pod template too, which `kubectl rollout restart` writes.
void erase_labels_and_annotations(Json& object) {
  if (!object.is_object()) return;
  if (const auto metadata = object.find("metadata"); metadata != object.end() && metadata->is_object()) {
    for (const char* field : {"labels", "annotations"}) metadata->erase(field);
    if (metadata->empty()) object.erase(metadata);
  }
  for (const char* field : {"spec", "template", "jobTemplate"}) {
    if (object.contains(field)) erase_labels_and_annotations(object[field]);
  }
}

Digest essence_of(const rules::Desired& desired) {
  Json body = without_ignored(desired);
  erase_labels_and_annotations(body);
  return Digest::of("essence " + dump(body));
}

// The API server bounds all of an object's annotations together. Some room is left for other clients'.
std::size_t room_in(const Json& annotations) {
  std::size_t room = std::size_t{240} << 10;
  for (const auto& [key, value] : members(annotations)) room -= std::min(room, key.size() + text(value).size());
  return room;
}

bool has_ttl(const rules::Desired& desired) {
  return desired.key.kind == "Job" && desired.key.group == "batch" && rules::is_owned(desired.mode) &&
         !at(reparse(desired.body), "spec", "ttlSecondsAfterFinished").is_null();
}

// Nothing if it has none.
std::optional<std::string> without_nulls(const std::string& body) {
  if (body.find("\":null") == std::string::npos) return std::nullopt;
  Json object = reparse(body);
  return erase_nulls(object) ? std::optional(dump(object)) : std::nullopt;
}

std::string digest_mark(const Digest& digest, bool is_keyed, const Owner& owner) {
  return is_keyed ? digest.hex() + ":" + owner.key.id() : digest.hex();
}

LiveObject::Details details_of(const Key& key, const Json& object, bool owned) {
  LiveObject::Details details;
  if (is_terminating(object)) {
    std::vector<std::string> names;
    for (const Json* list : {&at(object, "metadata", "finalizers"), &at(object, "spec", "finalizers")}) {
      for (const Json& finalizer : elements(*list)) names.push_back(text(finalizer));
    }
    details.finalizers = join(names, ", ");
  }
  if (owned && key.side == Side::worker) {
    details.why_unhealthy = why_unhealthy(key, object);
    details.is_rolling_out = is_rolling_out(key, object);
    details.is_aggregated_role = rules::is_aggregated_role(key, object);
    details.takes_claims = key.group == "apps" &&
                           at(object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" &&
                           !is_blank(at(object, "spec", "volumeClaimTemplates"));
  }
  if (owned) details.replaced = Lineage(mark_of(object, marks::replaced));
  if (key.kind == "CustomResourceDefinition") details.defined_kind = text_at(object, "spec", "names", "kind");
  return details;
}

}  // namespace

SourceId source_id(std::string_view name) {
  boost::crc_32_type crc;  // 0 for no name
  crc.process_bytes(name.data(), name.size());
  return crc.checksum();
}

std::string Owner::selector(Side side) const { return owner_label(side) + ("=" + owner_value(side, *this)); }

bool Owner::is_secret(const Key& object, const std::string& rule) const {
  return (object.kind == "Secret" && object.group.empty()) || secret_rules.contains(rule);
}

DesiredObject::DesiredObject(rules::Desired entry, std::size_t rule_index, const rules::Rule& of_rule,
                             const Owner& owner)
    : rules::Desired(std::move(entry)), rule(rule_index), once(is_hook || has_ttl(*this)) {
  policy.add(of_rule.policy);
  for (std::string& pointer : policy.ignore) {
    constexpr std::string_view folded = "/stringData";  // into the data, by rules::portable()
    if (key.kind == "Secret" && key.group.empty() && pointer.starts_with(folded))
      pointer.replace(0, folded.size(), "/data");
  }
  secret = owner.is_secret(key, of_rule.name);
  const auto hide = [&](const Digest& plain) { return secret ? owner.key.keyed(plain) : plain; };
  if (once) former_run_id = Digest::of(body).first_word();
  if (std::optional<std::string> bare = drops_nulls ? without_nulls(body) : std::nullopt) {
    former_content = {content_id(hide(digest_of(*this, of_rule.name))), content_id(hide(essence_of(*this)))};
    body = std::move(*bare);
  }
  body.shrink_to_fit();
  digest = hide(digest_of(*this, of_rule.name));
  if (once) run_id = hide(Digest::of(body)).first_word();
  if (key.side != Side::worker) return;
  if (rules::is_owned(mode)) {
    const ContentId plain = content_id(intent != Digest{} ? intent : essence_of(*this)), keyed = owner.key.keyed(plain);
    content = {content_id(digest), secret ? keyed : plain};
    essence_elsewhere = secret ? plain : keyed;
  } else {
    content.id = content_id(mode == Mode::patch ? digest : intent);
  }
}

bool Owner::owns(Side side, const Json& object, const LiveObject* wanted_as) const {
  const std::string& label = text_at(object, "metadata", "labels", owner_label(side));
  const bool label_ours = label == owner_value(side, *this);
  if (side == Side::hub) return label_ours;  // a standby's copies were written by its mirror
  const bool was_ours = wanted_as != nullptr && wanted_as->owned && wanted_as->uid == uid_of(object);
  if (was_ours && mark_of(object, marks::rule).empty()) return true;
  // Labels can be copied, so on the worker the proof is the server's own note that the agent applied the object. One
  // missing mark does not disown it, but one that names another owner or another object does.
  const bool object_ours = names_itself(side, object);
  return our_fields(object) != nullptr && (label_ours || label.empty()) &&
         (object_ours || mark_of(object, marks::object).empty()) && (label_ours || object_ours);
}

LiveObject summarise(Side side, const Json& object, const Owner& owner, const LiveObject* wanted_as) {
  const Json& metadata = at(object, "metadata");
  LiveObject live{.uid = uid_of(object),
                  .version = version_of(object),
                  .rule = mark_of(object, marks::rule),
                  .source = source_id(mark_of(object, marks::source)),
                  .revision = rules::revision_of(object).value_or(0),
                  .owned = owner.owns(side, object, wanted_as),
                  .keep = at(metadata, "annotations").contains(marks::keep),
                  .terminating = is_terminating(object),
                  .has_finalizers = !is_blank(at(object, "metadata", "finalizers"))};
  if (side == Side::worker && live.owned && live.rule.empty() && wanted_as != nullptr) live.rule = wanted_as->rule;
  live.keep |= owner.bundle_rules.contains(live.rule) && rules::helm::asks_to_be_kept(object);
  const std::vector<std::string_view> parts = split(mark_of(object, marks::digest), ',');
  const std::string digest(parts.empty() ? "" : parts.front());
  if (text_at(metadata, "labels", owner_label(side)) == owner_value(side, owner) && names_itself(side, object)) {
    live.applied = Digest::from_hex(digest.substr(0, digest.find(':')));
    if (parts.size() > 1) parts[1].copy(live.essence.data(), live.essence.size());
    live.restored = !live.owned;
  }
  live.shared = is_shared(object);
  const Key key = rules::key_of(side, object);
  LiveObject::Details details = details_of(key, object, live.owned);
  if (live.owned && live.applied != Digest{} && owner.key_error.empty() && owner.is_secret(key, live.rule)) {
    live.has_plain_hashes = digest == digest_mark(live.applied, false, owner);
    if (live.has_plain_hashes) {
      live.applied = owner.key.keyed(live.applied);
      details.replaced = owner.key.keyed(details.replaced);
    } else if (digest != digest_mark(live.applied, true, owner)) {
      details.unreadable = object;
    }
  }
  if (details != LiveObject::Details{}) live.extra = std::make_shared<const LiveObject::Details>(std::move(details));
  return live;
}

const LiveObject::Details& LiveObject::details() const {
  static const Details none;
  return extra ? *extra : none;
}

Json marked(Json object, const DesiredObject& desired, const std::string& rule_name, const Owner& owner,
            Lineage replaced) {
  Json& metadata = object["metadata"];
  metadata["labels"][owner_label(desired.key.side)] = owner_value(desired.key.side, owner);
  Json& annotations = metadata["annotations"];
  annotations[marks::rule] = rule_name;
  annotations[marks::object] = desired.key.str();
  if (owner.bundle_rules.contains(rule_name)) annotations[marks::source] = desired.source;
  if (desired.revision > 0) annotations[marks::revision] = std::to_string(desired.revision);
  const ContentId& essence = desired.content.essence;
  annotations[marks::digest] = digest_mark(desired.digest, desired.secret, owner) +
                               (essence == no_content ? "" : "," + std::string(essence.begin(), essence.end()));
  annotations.erase(marks::keep);
  if (desired.keep) annotations[marks::keep] = "true";
  if (!replaced.empty()) replaced.shorten(room_in(annotations) / sizeof(ContentId));
  if (!replaced.empty()) annotations[marks::replaced] = replaced.text();
  return object;
}

Json unmarking(Side side) {
  Json patch;
  patch["metadata"]["labels"][owner_label(side)] = nullptr;
  for (const char* mark : {marks::rule, marks::object, marks::source, marks::revision, marks::digest, marks::replaced,
                           marks::keep, marks::pull_secrets}) {
    patch["metadata"]["annotations"][mark] = nullptr;
  }
  return patch;
}

Json remarking(const LiveObject& live, const DesiredObject& desired) {
  Json annotations = {{marks::keep, desired.keep ? Json("true") : Json()}};
  if (live.has_left_its_app(desired)) {
    annotations[marks::source] = desired.source;
    annotations[marks::revision] = desired.revision > 0 ? Json(std::to_string(desired.revision)) : Json();
  }
  return {{"metadata", {{"annotations", std::move(annotations)}}}};
}

Json rekeying(const LiveObject& live, const Owner& owner) {
  Json annotations = {{marks::digest, digest_mark(live.applied, true, owner)}};
  if (!live.details().replaced.empty()) annotations[marks::replaced] = live.details().replaced.text();
  return {{"metadata", {{"annotations", std::move(annotations)}, {"resourceVersion", live.version}}}};
}

Digest content_digest(Json object, const DesiredObject& desired) {
  object = content_of(std::move(object));
  for (const auto& [key, value] : members(at(object, "metadata", "annotations"))) {
    const std::string name = key.substr(key.find('/') + 1);  // a JSON patch spells the slash otherwise
    const bool foreign = !key.starts_with(marks::prefix) && desired.body.find(name) == std::string::npos;
    if (foreign) object["metadata"]["annotations"][key] = "";
  }
  return Digest::of(dump(object));
}

}  // namespace hubtether::apply
