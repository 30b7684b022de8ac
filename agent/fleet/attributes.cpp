#include "hubtether/fleet/attributes.h"

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"

namespace hubtether::fleet {
namespace {

bool is_reserved_label(const std::string& key) {
  return key.starts_with(marks::prefix) || key == marks::kubeslice_mirror_label;
}

bool is_utf8_text(std::string_view text) {
  while (!text.empty()) {
    const Character first = first_character(text);
    if (!first.code) return false;
    text.remove_prefix(first.bytes.size());
  }
  return true;
}

Result<> check_edit(const Attribute& attribute, const std::string& text) {
  const std::string syntax =
      "up to 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end";
  if (attribute.kind == Attribute::Kind::value) {
    if (!is_label_key(std::string(marks::value_prefix) + attribute.key)) return fail("a name is " + syntax);
    return is_utf8_text(text) ? Result<>() : fail("the value is not UTF-8 text");
  }
  if (!is_label_key(attribute.key))
    return fail("a key is " + syntax + ", after an optional prefix such as example.com/");
  if (is_reserved_label(attribute.key)) return fail("the label " + attribute.key + " is reserved");
  if (!is_label_value(text)) return fail("a label's value is " + syntax + "; for other text, use --value");
  return {};
}

Result<> add_edit(Edits& edits, Attribute::Kind kind, const std::string& word) {
  const std::size_t equals = word.find('=');
  const bool removes = equals == std::string::npos;
  if (removes && !word.ends_with('-')) return fail("expected K=V, or K- to remove it");
  const Attribute attribute{kind, word.substr(0, removes ? word.size() - 1 : equals)};
  const std::optional<std::string> text = removes ? std::nullopt : std::optional(word.substr(equals + 1));
  if (auto valid = check_edit(attribute, text.value_or("")); !valid) return valid;
  if (edits.contains(attribute) && edits.at(attribute).has_value() == removes)
    return fail("it cannot be both set and removed");
  edits[attribute] = text;
  return {};
}

Json& field_for(Json& record, const Attribute& attribute) {
  return attribute.kind == Attribute::Kind::label
             ? record["metadata"]["labels"][attribute.key]
             : record["metadata"]["annotations"][std::string(marks::value_prefix) + attribute.key];
}

}  // namespace

Result<Edits> parse_edits(const std::vector<std::string>& labels, const std::vector<std::string>& values) {
  Edits edits;
  for (const Attribute::Kind kind : {Attribute::Kind::label, Attribute::Kind::value}) {
    for (const std::string& word : kind == Attribute::Kind::label ? labels : values) {
      if (const auto added = add_edit(edits, kind, word); !added)
        return fail(std::string("--") + Attribute{kind}.kind_name() + " \"" + shorten(word, 80) + "\"", added.error());
    }
  }
  return edits;
}

Attributes attributes_of(const Json& record) {
  Attributes attributes;
  for (const auto& [key, value] : members(at(record, "metadata", "labels"))) {
    if (!is_reserved_label(key)) attributes[{Attribute::Kind::label, key}] = text(value);
  }
  const std::string_view prefix = marks::value_prefix;
  for (const auto& [key, value] : members(at(record, "metadata", "annotations"))) {
    if (key.starts_with(prefix)) attributes[{Attribute::Kind::value, key.substr(prefix.size())}] = text(value);
  }
  return attributes;
}

Json with_attributes(Json record, const Attributes& inherited, const Edits& edits) {
  Edits all = edits;
  all.insert(inherited.begin(), inherited.end());
  for (const auto& [attribute, text] : all) {
    if (text) field_for(record, attribute) = *text;
  }
  return record;
}

Json RecordUpdate::merge_patch() const {
  Json patch = Json::object();
  for (const auto& [attribute, from, to] : changes) field_for(patch, attribute) = to ? Json(*to) : Json();
  return patch;
}

Json patch_between(const StoredRecord& from, const StoredRecord& to) {
  Json patch = Json::object();
  for (const StoredRecord* record : {&from, &to}) {
    for (const auto& [key, text] : record->labels) {
      if (!is_reserved_label(key))
        field_for(patch, {Attribute::Kind::label, key}) = record == &to ? Json(text) : Json();
    }
    for (const auto& [key, text] : record->values)
      field_for(patch, {Attribute::Kind::value, key}) = record == &to ? Json(text) : Json();
  }
  return patch;
}

WorkerUpdate plan_update(const std::string& worker, const Member& member, std::size_t own_hub,
                         const std::map<std::size_t, Attributes>& present, const Edits& edits) {
  WorkerUpdate update{worker};
  for (const auto& [hub, attributes] : present) {
    if (!member.has_record_on(hub)) continue;
    RecordUpdate record{.hub = hub, .is_mirrored = hub != own_hub && member.records.at(hub).mirrored};
    for (const auto& [attribute, to] : edits) {
      const auto from = attributes.contains(attribute) ? std::optional(attributes.at(attribute)) : std::nullopt;
      if (from != to) record.changes.push_back({attribute, from, to});
    }
    record.is_done = record.changes.empty();
    update.records.insert(hub == own_hub ? update.records.end() : update.records.begin(), std::move(record));
  }
  return update;
}

}  // namespace hubtether::fleet
