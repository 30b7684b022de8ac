#include "hubtether/core/digest.h"

#include <openssl/evp.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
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

std::string Digest::hex() const {
  std::string text;
  boost::algorithm::hex_lower(bytes, std::back_inserter(text));
  return text;
}

std::uint64_t Digest::first_word() const {
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < sizeof word; ++i) word = word << 8U | bytes[i];
  return word;
}

}  // namespace hubtether
