#include "hubtether/kube/framing.h"

#include <algorithm>
#include <utility>

#include "hubtether/core/text.h"

namespace hubtether::kube {
namespace {

constexpr long items_depth = 2;

std::size_t plain_length(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c == '"' || c == '\\'; }) - text.begin();
}

tl::unexpected<Error> too_large(std::size_t limit) {
  return fail("an object is larger than the limit of " + std::to_string(limit >> 20U) + " MiB");
}

}  // namespace

Result<> LineSplitter::feed(std::string_view bytes) {
  while (true) {
    const auto end = bytes.find('\n');
    line_ += bytes.substr(0, end);
    if (line_.size() > limit_) return too_large(limit_);
    if (end == std::string_view::npos) return {};
    bytes.remove_prefix(end + 1);
    const std::string line = std::exchange(line_, {});
    if (trim(line).empty()) continue;
    if (auto taken = parse_json(line).and_then(sink_); !taken) return taken;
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
    if (auto taken = parse_json(item_).and_then(sink_); !taken) return taken;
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
