#include "hubtether/rules/profile.h"

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"

namespace hubtether::rules {
namespace {

constexpr std::string_view text_opening = "${hubtether.", typed_opening = "${{hubtether.";
constexpr std::string_view of_labels = "labels.", of_values = "values.", default_sign = ":-";
constexpr std::size_t longest_reference = 400;  // a label's key has at most 317 characters

struct Placeholder {
  std::string_view written;    // all of it
  std::string_view reference;  // "worker", "labels.KEY" or "values.NAME"
  std::optional<std::string_view> fallback;
  bool is_typed = false;

  std::string key() const { return std::string(reference.substr(of_values.size())); }
};

bool is_reference(std::string_view reference) {
  if (reference.starts_with(of_labels)) return is_label_key(reference.substr(of_labels.size()));
  if (!reference.starts_with(of_values)) return reference == "worker";
  return reference != of_values && is_label_value(reference.substr(of_values.size()));
}

// The one that `rest` starts with. `closing` is the position of its first `}`.
std::optional<Placeholder> placeholder_at(std::string_view rest, std::size_t closing, bool is_whole_value) {
  const bool is_typed = rest.starts_with(typed_opening);
  if (closing >= rest.size() || (is_typed && !(is_whole_value && rest.substr(closing) == "}}"))) return std::nullopt;
  const std::string_view inside = rest.substr(0, closing).substr((is_typed ? typed_opening : text_opening).size());
  const std::size_t sign = inside.substr(0, longest_reference).find(default_sign);
  const std::string_view reference = inside.substr(0, std::min(sign, longest_reference));
  if (!is_reference(reference)) return std::nullopt;
  Placeholder found{rest.substr(0, closing + (is_typed ? 2 : 1)), reference, std::nullopt, is_typed};
  if (sign != std::string_view::npos) found.fallback = inside.substr(sign + default_sign.size());
  return found;
}

// Hands over a string piece by piece. False if it has a lookalike.
template <typename OnText, typename OnPlaceholder>
bool scan(std::string_view all, const OnText& on_text, const OnPlaceholder& on_placeholder) {
  bool is_clear = true;
  std::size_t done = 0, closing = 0;
  for (auto start = all.find("${"); start != std::string_view::npos;
       start = all.find("${", std::max(done, start + 1))) {
    const std::string_view rest = all.substr(start);
    if (!rest.starts_with(text_opening) && !rest.starts_with(typed_opening)) continue;
    if (closing <= start) closing = std::min(all.find('}', start), all.size());
    if (start > done && all[start - 1] == '$') {
      on_text(all.substr(done, start - 1 - done));
      done = start;
    } else if (const auto found = placeholder_at(rest, closing - start, start == 0)) {
      on_text(all.substr(done, start - done));
      on_placeholder(*found);
      done = start + found->written.size();
    } else {
      is_clear = false;
    }
  }
  on_text(all.substr(done));
  return is_clear;
}

Result<std::string> text_for(const Placeholder& placeholder, const Profile& worker) {
  if (placeholder.reference == "worker") return worker.name;
  const bool is_label = placeholder.reference.starts_with(of_labels);
  if (auto found = is_label ? worker.label(placeholder.key()) : worker.value(placeholder.key())) return *found;
  if (placeholder.fallback) return std::string(*placeholder.fallback);
  return fail((is_label ? "the label " : "the value ") + placeholder.key() + " is not set");
}

Result<> fill_in_string(Json& value, const Profile& worker, std::size_t& bytes_left) {
  std::string filled;
  Result<> outcome;
  std::optional<Json> typed;
  const auto put_in = [&](const Placeholder& placeholder) -> Result<> {
    const auto found = text_for(placeholder, worker);
    if (!found) return fail(found.error());
    if (found->size() > bytes_left) return fail("with its values, the bundle is larger than its limit");
    bytes_left -= found->size();
    filled += *found;
    if (!placeholder.is_typed) return {};
    typed = parse_json(*found, 1).value_or(Json());
    if (typed->is_number() || typed->is_boolean()) return {};
    return fail("${{hubtether." + std::string(placeholder.reference) + "}} must be a number, true or false");
  };
  scan(
      text(value), [&](std::string_view piece) { filled += piece; },
      [&](const Placeholder& placeholder) { outcome = outcome.and_then([&] { return put_in(placeholder); }); });
  if (outcome) value = typed.value_or(std::move(filled));
  return outcome;
}

}  // namespace

std::optional<std::string> Profile::label(const std::string& key) const {
  return key == marks::worker_label ? as_label_value(name) : record_label(key);
}

bool Profile::is_selected_by(const Selector& selector) const {
  return selector.matches([this](const std::string& key) { return label(key); });
}

Result<> fill_in(Json& manifest, const Profile& worker, std::size_t& bytes_left) {
  if (manifest.is_string()) return fill_in_string(manifest, worker, bytes_left);
  if (!manifest.is_structured()) return {};
  for (Json& inner : manifest) {
    if (auto filled = fill_in(inner, worker, bytes_left); !filled) return filled;
  }
  return {};
}

void find_placeholders(const Json& manifest, Placeholders& found) {
  const auto count = [&](const Placeholder& placeholder) { ++found.counts[std::string(placeholder.written)]; };
  found.has_lookalike |= !scan(text(manifest), [](std::string_view) {}, count);
  if (!manifest.is_structured()) return;
  for (const Json& inner : manifest) find_placeholders(inner, found);
  for (const auto& [key, inner] : members(manifest)) found.has_lookalike |= key.find(text_opening) != std::string::npos;
}

}  // namespace hubtether::rules
