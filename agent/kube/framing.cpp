#include "hubtether/kube/framing.h"

#include <utility>

#include "hubtether/core/text.h"

namespace hubtether::kube {
namespace {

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
  constexpr long items_depth = 2;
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
  for (const char c : bytes) {
    const bool item_ends = step(c);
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
