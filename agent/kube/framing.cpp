#include "hubtether/kube/framing.h"

#include <algorithm>
#include <utility>

#include "hubtether/core/object.h"

namespace hubtether::kube {
namespace {

constexpr long items_depth = 2;

std::size_t plain_length(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c == '"' || c == '\\'; }) - text.begin();
}

tl::unexpected<Error> too_large(std::size_t limit) {
  return fail("an object is larger than the limit of " + std::to_string(limit >> 20U) + " MiB");
}

// Each map or list below `max_depth` becomes null.
std::string without_deep_levels(std::string_view text, int max_depth) {
  std::string kept;
  bool in_string = false, escaped = false;
  for (long depth = 0; const char c : text) {
    const bool opens = !in_string && (c == '{' || c == '['), closes = !in_string && (c == '}' || c == ']');
    in_string = in_string ? escaped || c != '"' : c == '"';
    escaped = in_string && !escaped && c == '\\';
    if (opens && ++depth == max_depth + 1) kept += "null";
    if (depth <= max_depth) kept += c;
    if (closes) --depth;
  }
  return kept;
}

}  // namespace

Result<Json> parse_object(std::string_view text, int wrapping) {
  auto whole = parse_json(text, max_json_depth + wrapping);
  if (whole) return whole;
  auto part = parse_json(without_deep_levels(text, max_json_depth + wrapping), max_json_depth + wrapping);
  if (!part || !part->is_object()) return whole;
  (*part)[defect_key] = "it is nested deeper than the limit of " + std::to_string(max_json_depth) + " levels";
  return part;
}

Result<> LineSplitter::feed(std::string_view bytes) {
  while (true) {
    const auto end = bytes.find('\n');
    line_ += bytes.substr(0, end);
    if (line_.size() > limit_) return too_large(limit_);
    if (end == std::string_view::npos) return {};
    bytes.remove_prefix(end + 1);
    const std::string line = std::exchange(line_, {});
    if (trim(line).empty()) continue;
    if (auto taken = parse_object(line, 1).and_then(sink_); !taken) return taken;
  }
}

bool ListSplitter::step(char c) {
  const bool was_in_item = in_items_ && depth_ > items_depth;
  if (in_string_) {
    in_string_ = escaped_ || c != '"';
    escaped_ = !escaped_ && c == '\\';
    if (in_string_ && depth_ == 1) last_string_ += c;
  } else if (c == '"') {
    in_string_ = true;
    last_string_.clear();
  } else if (c == '{' || c == '[') {
    if (++depth_ == items_depth) in_items_ = c == '[' && last_string_ == "items";
  } else if (c == '}' || c == ']') {
    if (--depth_ < items_depth) in_items_ = false;
  }
  const bool in_item = was_in_item || (in_items_ && depth_ > items_depth);
  if (in_item) {
    item_ += c;
  } else if (!in_items_ || (c != ',' && c != ' ' && c != '\n')) {
    envelope_ += c;
  }
  return was_in_item && depth_ == items_depth;
}

Result<> ListSplitter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    // Most of a list is text inside an item, and only a quote or a backslash there needs a look.
    if (in_items_ && depth_ > items_depth && in_string_ && !escaped_) {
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
  auto list = parse_json(envelope_);
  if (!list || !text_at(*list, "kind").ends_with("List") || !list->contains("items") || !at(*list, "items").empty() ||
      at(*list, "items").is_object() || text_at(*list, "metadata", "resourceVersion").empty()) {
    return fail("the answer is not a whole Kubernetes list");
  }
  return list;
}

}  // namespace hubtether::kube
