#include "hubtether/core/digest.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/endian/conversion.hpp>
#include <stdexcept>

namespace hubtether {

Digest Digest::of(std::string_view data) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> whole{};
  static const EVP_MD* const sha256 =
      EVP_MD_fetch(nullptr, "SHA256", nullptr);  // the lookup costs more than a short text
  if (EVP_Digest(data.data(), data.size(), whole.data(), nullptr, sha256, nullptr) != 1) {
    throw std::runtime_error("OpenSSL has no SHA-256");
  }
  Digest digest;
  std::copy_n(whole.begin(), digest.bytes.size(), digest.bytes.begin());
  return digest;
}

Digest Digest::from_hex(std::string_view hex) {
  Digest digest;
  try {
    if (hex.size() == 2 * digest.bytes.size()) boost::algorithm::unhex(hex, digest.bytes.begin());
  } catch (const boost::algorithm::hex_decode_error&) {
    return {};
  }
  return digest;
}

std::string Digest::hex() const { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::uint64_t Digest::first_word() const { return boost::endian::load_big_u64(bytes.data()); }

}  // namespace hubtether
