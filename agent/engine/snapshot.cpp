#include "hubtether/engine/snapshot.h"

#include <algorithm>

#include "hubtether/core/gzip.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/bundle.h"

namespace hubtether::engine {
namespace {

constexpr std::size_t max_snapshot_size = std::size_t{32} << 20;

std::string content_text(const holds::ContentId& id) {
  return id == holds::no_content ? "" : std::string(id.begin(), id.end());
}

holds::ContentId content_in(std::string_view text) {
  holds::ContentId id{};
  text.copy(id.data(), id.size());
  return id;
}

}  // namespace

const Snapshot::Source* Snapshot::find(const rules::SourceRef& ref) const {
  const auto found = std::ranges::find(sources, ref, &Source::ref);
  return found == sources.end() ? nullptr : &*found;
}

const Snapshot::Object* Snapshot::find(holds::ObjectId key) const {
  const auto found = std::ranges::lower_bound(objects, key, {}, &Object::key);
  return found == objects.end() || found->key != key ? nullptr : &*found;
}

void Snapshot::note_had(holds::ObjectId key, const holds::ContentId& content) {
  auto place = std::ranges::lower_bound(objects, key, {}, &Object::key);
  if (place == objects.end() || place->key != key) place = objects.insert(place, {key});
  place->had = content;
}

bool Snapshot::has(const Source& source) const {
  const Source* own = find(source.ref);
  return own != nullptr &&
         (own->object.copy_hash() == source.object.copy_hash() ||
          rules::content_of_source(own->object.unpack()) == rules::content_of_source(source.object.unpack()));
}

bool Snapshot::has_same_sources(const Snapshot& other) const {
  return sources.size() == other.sources.size() &&
         std::ranges::all_of(other.sources, [this](const Source& each) { return has(each); });
}

rules::Revision Snapshot::revision() const {
  const auto standing = std::ranges::find_if(sources, &Source::stands);
  return standing == sources.end() ? 0 : rules::revision_of(standing->object.summary()).value_or(0);
}

std::string encode(const StoredSnapshot& stored, const std::vector<rules::Rule>& rules) {
  Json json = {{"rule", rules[stored.group.rule].name},
               {"kind", stored.group.kind},
               {"key", stored.group.key},
               {"serial", stored.serial},
               {"heldOn", stored.held_on}};
  for (const Digest& content : stored.held_against) json["heldAgainst"].push_back(content.hex());
  for (const auto& [ref, object, stands] : stored.snapshot.sources)
    json["sources"].push_back({{"object", object.unpack()}, {"stands", stands}});
  for (const auto& [key, wanted, had] : stored.snapshot.objects)
    json["objects"].push_back(std::to_string(key) + " " + content_text(wanted) + " " + content_text(had));
  return gzip(dump(json));
}

std::optional<StoredSnapshot> decode_snapshot(std::string_view bytes, const std::vector<rules::Rule>& rules) {
  const Json json = parse_json(gunzip(bytes, max_snapshot_size).value_or("")).value_or(Json());
  const auto rule = std::ranges::find(rules, text_at(json, "rule"), &rules::Rule::name);
  if (rule == rules.end() || !rule->keeps_sources) return std::nullopt;
  StoredSnapshot stored{{static_cast<std::size_t>(rule - rules.begin()), text_at(json, "kind"), text_at(json, "key")},
                        static_cast<std::uint64_t>(integer(at(json, "serial"))),
                        {.is_for_worker = true},
                        text_at(json, "heldOn")};
  for (const Json& content : elements(at(json, "heldAgainst")))
    stored.held_against.insert(Digest::from_hex(text(content)));
  for (const Json& source : elements(at(json, "sources"))) {
    const Json& object = at(source, "object");
    const auto ref = rules::SourceRef::of(object);
    if (ref.name.empty()) return std::nullopt;
    stored.snapshot.sources.push_back({ref, {object, rules::bundle_summary()}, is_true(at(source, "stands"))});
  }
  for (const Json& object : elements(at(json, "objects"))) {
    const auto words = split(text(object), ' ');
    const auto key = words.size() == 3 ? parse_unsigned(words[0]) : std::nullopt;
    if (!key) return std::nullopt;
    stored.snapshot.objects.push_back({*key, content_in(words[1]), content_in(words[2])});
  }
  std::ranges::sort(stored.snapshot.objects, {}, &Snapshot::Object::key);
  return stored;
}

}  // namespace hubtether::engine
