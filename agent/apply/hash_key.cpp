#include "hubtether/apply/hash_key.h"

#include <openssl/hmac.h>

#include <algorithm>
#include <stdexcept>

namespace hubtether::apply {

HashKey::HashKey(std::string secret) : secret_(std::move(secret)), id_(hmac("id").hex().substr(0, 8)) {}

Digest HashKey::hmac(std::string_view text) const {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  std::array<unsigned char, EVP_MAX_MD_SIZE> whole{};
  if (HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()), bytes.data(), bytes.size(), whole.data(),
           nullptr) == nullptr) {
    throw std::runtime_error("OpenSSL has no HMAC-SHA-256");
  }
  Digest digest;
  std::copy_n(whole.begin(), digest.bytes.size(), digest.bytes.begin());
  return digest;
}

Digest HashKey::keyed(const Digest& plain) const {
  if (plain == Digest{}) return plain;
  const ContentId id = content_id(plain);
  Digest digest = hmac(plain.hex());
  std::copy_n(hmac({id.data(), id.size()}).bytes.begin(), content_id_bytes, digest.bytes.begin());
  return digest;
}

ContentId HashKey::keyed(const ContentId& plain) const {
  return plain == no_content ? plain : content_id(hmac({plain.data(), plain.size()}));
}

Lineage HashKey::keyed(const Lineage& plain) const {
  Lineage lineage;
  for (const ContentId& id : plain.ids()) lineage.append(keyed(id));
  return lineage;
}

}  // namespace hubtether::apply
