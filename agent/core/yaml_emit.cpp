// Writes a value as YAML that every parser reads back alike.
#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"

namespace hubtether {
namespace {

// The emitter would leave "no" or "1" unquoted, so only text that no parser could misread goes without quotes.
void emit_text(YAML::Emitter& out, const std::string& text) {
  const std::string lower = lowercase(text);
  const bool plain = !text.empty() && lower[0] >= 'a' && lower[0] <= 'z' && lower != "null" &&
                     lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_./") == std::string::npos &&
                     plain_yaml_scalar(text).is_string();
  if (!plain) out << YAML::DoubleQuoted;
  out << text;
}

void emit(YAML::Emitter& out, const Json& value) {
  if (value.is_object()) {
    if (value.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& [key, member] : members(value)) {
      // A plain key may have 1,024 characters, and the emitter counts them before it escapes a byte as up to four.
      if (key.size() > 255) out << YAML::LongKey;
      emit_text(out, key);
      emit(out, member);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    if (std::ranges::none_of(value, &Json::is_structured)) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Json& item : value) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_text(out, text(value));
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << dump(value);
  }
}

}  // namespace

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  out.SetOutputCharset(YAML::EscapeNonAscii);  // otherwise it writes DEL and Unicode's line breaks as they are
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace hubtether
