// The contents that one object has had, oldest first, each as a short id. Its text is stored on objects. Pure.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hubtether/core/digest.h"

namespace hubtether::apply {

// The first bytes of a digest, in base64.
using ContentId = std::array<char, 8>;
inline constexpr std::size_t content_id_bytes = 6;
inline constexpr ContentId no_content{};
ContentId content_id(const Digest& digest);

struct Content {
  ContentId id{};
  ContentId essence{};  // of the same without labels and annotations

  bool is_like(const Content& other) const {
    return id == other.id || (essence != no_content && essence == other.essence);
  }
};

class Lineage {
 public:
  static constexpr std::size_t longest = 4096;

  Lineage() = default;
  explicit Lineage(std::string_view text);  // empty, if the text is not one
  std::string text() const;

  bool empty() const { return ids_.empty(); }
  std::size_t size() const { return ids_.size(); }
  bool contains(const ContentId& id) const { return std::ranges::find(ids_, id) != ids_.end(); }
  const std::vector<ContentId>& ids() const { return ids_; }

  void append(const ContentId& id);  // even if it is there already
  void add(const ContentId& id);     // or moves it to the end
  void add(const Content& content);
  void add(const Lineage& later);
  void remove(const Lineage& others);
  void remove(const ContentId& id) { std::erase(ids_, id); }

  // Drops what every standby has passed, but not the `recent` newest. A standby whose content is not among these, and
  // is not `current`, may yet come to any of them.
  void drop_passed(std::span<const ContentId> standbys, const ContentId& current, std::size_t recent);
  // A standby that is not seen is most likely where it was left, or nearly current. So this drops from the middle, and
  // never what a standby has.
  void shorten(std::size_t most, std::span<const ContentId> standbys = {});

  bool operator==(const Lineage&) const = default;

 private:
  std::vector<ContentId> ids_;
};

}  // namespace hubtether::apply
