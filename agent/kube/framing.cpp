#include "hubtether/kube/framing.h"

#include <algorithm>
#include <utility>

#include "hubtether/core/object.h"

namespace hubtether::kube {
namespace {

constexpr long items_depth = 2;
constexpr int section_depth = 3;
constexpr std::size_t max_section_values = max_object_values / 10;  // in an object that has too many

std::size_t plain_length(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c == '"' || c == '\\'; }) - text.begin();
}

tl::unexpected<Error> too_large(std::size_t limit) {
  return fail("an object is larger than the limit of " + std::to_string(limit >> 20U) + " MiB");
}

// Each map or list below `max_depth` becomes null.
std::string without_deep_levels(std::string_view text, int max_depth) {
  std::string kept;
  Brackets brackets;
  for (long depth = 0; const char c : text) {
    const int change = brackets.step(c);
    if (change > 0 && ++depth == max_depth + 1) kept += "null";
    if (depth <= max_depth) kept += c;
    if (change < 0) --depth;
  }
  return kept;
}

// Each map or list at `at_depth` that has many values becomes null.
std::string without_large_values(std::string_view text, int at_depth) {
  std::string kept;
  Brackets brackets;
  std::size_t start = 0, values = 0;
  for (long depth = 0; const char c : text) {
    const int change = brackets.step(c);
    depth += change;
    if (change > 0 && depth == at_depth) std::tie(start, values) = std::pair(kept.size(), 0);
    if (depth >= at_depth && (change > 0 || (c == ',' && !brackets.in_string))) ++values;
    if (values <= max_section_values) kept += c;
    if (change >= 0 || depth != at_depth - 1) continue;
    if (values > max_section_values) kept.replace(start, std::string::npos, "null");
    values = 0;
  }
  return kept;
}

const std::string too_many_values = "it has more than the limit of " + std::to_string(max_object_values) + " values";

Result<Json> parse_bounded(std::string_view text, int wrapping, bool& is_too_large) {
  const int max_depth = max_json_depth + wrapping;
  const auto parse = [&](std::string_view json) {
    std::size_t values_left = max_object_values + 1;
    auto value = parse_json_within(json, max_depth, values_left);
    is_too_large = values_left == 0;
    return is_too_large ? fail(too_many_values) : std::move(value);
  };
  auto whole = parse(text);
  if (whole || is_too_large) return whole;
  auto part = parse(without_deep_levels(text, max_depth));
  if (is_too_large) return part;
  if (!part || !part->is_object()) return whole;
  (*part)[defect_key] = "it is nested deeper than the limit of " + std::to_string(max_json_depth) + " levels";
  return part;
}

}  // namespace

int Brackets::step(char c) {
  const int change = in_string ? 0 : c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
  in_string = in_string ? escaped || c != '"' : c == '"';
  escaped = in_string && !escaped && c == '\\';
  return change;
}

Result<Json> parse_answer(std::string_view text) {
  bool is_too_large = false;
  return parse_bounded(text, 0, is_too_large);
}

Result<Json> parse_object(std::string_view text, int wrapping) {
  bool is_too_large = false;
  auto whole = parse_bounded(text, wrapping, is_too_large);
  // Drop nested sections first, such as spec.resources, so that the rest of the spec still names its clusters.
  for (int depth = section_depth; is_too_large && depth > 1; --depth) {
    auto part = parse_bounded(without_large_values(text, depth + wrapping), wrapping, is_too_large);
    if (!part || !part->is_object()) continue;
    (*part)[defect_key] = too_many_values;
    return part;
  }
  return whole;
}

Result<> LineSplitter::feed(std::string_view bytes) {
  while (true) {
    const auto end = bytes.find('\n');
    const std::string_view piece = bytes.substr(0, end);
    if (line_.size() + piece.size() > limit_) return too_large(limit_);
    if (auto made = budget_.make(line_, piece.size()); !made) return fail("an event", made.error());
    line_ += piece;
    if (end == std::string_view::npos) return {};
    bytes.remove_prefix(end + 1);
    const std::string line = std::exchange(line_, {});
    budget_.release();
    if (trim(line).empty()) continue;
    if (auto taken = parse_object(line, 1).and_then(sink_); !taken) return taken;
  }
}

bool ListSplitter::step(char c) {
  const bool was_in_item = in_items_ && depth_ > items_depth;
  const bool was_in_string = brackets_.in_string;
  const int change = brackets_.step(c);
  depth_ += change;
  if (brackets_.in_string && !was_in_string) last_string_.clear();
  if (brackets_.in_string && was_in_string && depth_ == 1) last_string_ += c;
  if (change > 0 && depth_ == items_depth) in_items_ = c == '[' && last_string_ == "items";
  if (change < 0 && depth_ < items_depth) in_items_ = false;
  const bool in_item = was_in_item || (in_items_ && depth_ > items_depth);
  if (in_item) {
    item_ += c;
  } else if (!in_items_ || (c != ',' && c != ' ' && c != '\n')) {
    envelope_ += c;
  }
  return was_in_item && depth_ == items_depth;
}

Result<> ListSplitter::feed(std::string_view bytes) {
  const auto room_for = [&](const std::string& text) {
    return std::min(bytes.size(), limit_ - std::min(text.size(), limit_));
  };
  Result<> made = item_room_.make(item_, room_for(item_));
  if (made) made = envelope_room_.make(envelope_, room_for(envelope_));
  if (!made) return fail("an object", made.error());
  while (!bytes.empty()) {
    // Most of a list is text inside an item, and only a quote or a backslash there needs a look.
    if (in_items_ && depth_ > items_depth && brackets_.in_string && !brackets_.escaped) {
      const std::size_t plain = plain_length(bytes.substr(0, bytes.size() - 1));
      item_ += bytes.substr(0, plain);
      bytes.remove_prefix(plain);
    }
    const bool item_ends = step(bytes.front());
    bytes.remove_prefix(1);
    if (item_.size() > limit_ || envelope_.size() > limit_) return too_large(limit_);
    if (!item_ends) continue;
    if (auto taken = parse_object(item_).and_then(sink_); !taken) return taken;
    item_.clear();
  }
  return {};
}

Result<Json> ListSplitter::finish() const {
  auto list = parse_answer(envelope_);
  if (!list || !text_at(*list, "kind").ends_with("List") || !list->contains("items") || !at(*list, "items").empty() ||
      at(*list, "items").is_object() || text_at(*list, "metadata", "resourceVersion").empty()) {
    return fail("the answer is not a whole Kubernetes list");
  }
  return list;
}

}  // namespace hubtether::kube
