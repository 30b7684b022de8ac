#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace hubtether {

// The first 128 bits of a SHA-256. All zero means "none".
struct Digest {
  std::array<std::uint8_t, 16> bytes{};

  static Digest of(std::string_view data);
  static Digest from_hex(std::string_view hex);  // none, if malformed
  std::string hex() const;
  std::uint64_t first_word() const;
  auto operator<=>(const Digest&) const = default;
};

}  // namespace hubtether
