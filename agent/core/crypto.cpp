#include "hubtether/core/crypto.h"

#include <openssl/cms.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <openssl/rand.h>

#include <array>
#include <stdexcept>

#include "hubtether/core/bio.h"
#include "hubtether/core/digest.h"
#include "hubtether/core/text.h"

namespace hubtether::crypto {
namespace {

using bio::no_passphrase;
using bio::output_of;
using bio::reader_of;

constexpr std::size_t signature_size = 64;

template <auto Free>
struct Freeing {
  void operator()(auto* object) const { Free(object); }
};
using Key = std::unique_ptr<EVP_PKEY, Freeing<EVP_PKEY_free>>;
using Signer = std::unique_ptr<EVP_MD_CTX, Freeing<EVP_MD_CTX_free>>;
using Cms = std::unique_ptr<CMS_ContentInfo, Freeing<CMS_ContentInfo_free>>;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void must(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot " + what);
}

// An error that stays in OpenSSL's queue would be blamed on the next TLS call.
bool settled(bool succeeded) {
  ERR_clear_error();
  return succeeded;
}

bool is_ed25519(const Key& key) { return settled(key && EVP_PKEY_is_a(key.get(), "ED25519") == 1); }
Key public_key_in(std::string_view der) { return Key(d2i_PUBKEY_bio(reader_of(der).get(), nullptr)); }

}  // namespace

Result<PublicKey> PublicKey::parse(std::string_view text) {
  std::string body;
  for (const std::string_view line : lines_of(text)) body += trim(line).starts_with("-----") ? "" : line;
  PublicKey key;
  key.der_ = base64_decode(body).value_or("");
  if (!is_ed25519(public_key_in(key.der_)))
    return fail("expected a public Ed25519 key, as `openssl pkey -in fleet.key -pubout` prints it");
  return key;
}

std::string PublicKey::str() const { return base64_encode(der_); }
std::string PublicKey::id() const { return Digest::of(der_).hex().substr(0, 8); }

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  const Key key = public_key_in(der_);
  const Signer signer(EVP_MD_CTX_new());
  return settled(
      key && EVP_DigestVerifyInit(signer.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
      EVP_DigestVerify(signer.get(), bytes_of(signature), signature.size(), bytes_of(message), message.size()) == 1);
}

SigningKey SigningKey::generate() {
  SigningKey made;
  made.key_ = Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
  must(made.key_ != nullptr, "make an Ed25519 key");
  return made;
}

Result<SigningKey> SigningKey::parse(std::string_view pem) {
  Key key(PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_passphrase, nullptr));
  if (!is_ed25519(key))
    return fail("expected a private Ed25519 key with no passphrase, as `openssl genpkey -algorithm ed25519` makes it");
  SigningKey read;
  read.key_ = std::move(key);
  return read;
}

std::string SigningKey::pem() const {
  return output_of([&](BIO* out) {
    must(PEM_write_bio_PrivateKey(out, key_.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1, "write a key");
  });
}

PublicKey SigningKey::public_key() const {
  PublicKey half;
  half.der_ = output_of([&](BIO* out) { must(i2d_PUBKEY_bio(out, key_.get()) == 1, "write a public key"); });
  return half;
}

std::string SigningKey::sign(std::string_view message) const {
  const Signer signer(EVP_MD_CTX_new());
  std::string signature(signature_size, '\0');
  std::size_t size = signature.size();
  must(EVP_DigestSignInit(signer.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
           EVP_DigestSign(signer.get(), room_in(signature), &size, bytes_of(message), message.size()) == 1,
       "sign");
  return signature;
}

std::string SigningKey::derive(std::string purpose) const {
  std::string seed(secret_key_size, '\0'), derived(secret_key_size, '\0'), hash = "SHA256";
  std::size_t size = seed.size();
  must(EVP_PKEY_get_raw_private_key(key_.get(), room_in(seed), &size) == 1, "read a key");
  const std::unique_ptr<EVP_KDF, Freeing<EVP_KDF_free>> hkdf(EVP_KDF_fetch(nullptr, "HKDF", nullptr));
  const std::unique_ptr<EVP_KDF_CTX, Freeing<EVP_KDF_CTX_free>> context(EVP_KDF_CTX_new(hkdf.get()));
  const std::array parameters{OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, hash.data(), 0),
                              OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, seed.data(), size),
                              OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, purpose.data(), purpose.size()),
                              OSSL_PARAM_construct_end()};
  must(EVP_KDF_derive(context.get(), room_in(derived), derived.size(), parameters.data()) == 1, "derive a key");
  return derived;
}

std::string encrypt(const std::string& secret_key, std::string_view plain) {
  const Cms cms(CMS_EncryptedData_encrypt(reader_of(plain).get(), EVP_aes_256_cbc(), bytes_of(secret_key),
                                          secret_key.size(), CMS_BINARY));
  return output_of([&](BIO* out) { must(cms && i2d_CMS_bio(out, cms.get()) == 1, "encrypt"); });
}

std::optional<std::string> decrypt(const std::string& secret_key, std::string_view encrypted) {
  const Cms cms(d2i_CMS_bio(reader_of(encrypted).get(), nullptr));
  bool is_whole = false;
  std::string plain = output_of([&](BIO* out) {
    is_whole = cms && CMS_EncryptedData_decrypt(cms.get(), bytes_of(secret_key), secret_key.size(), nullptr, out,
                                                CMS_BINARY) == 1;
  });
  return settled(is_whole) ? std::optional(std::move(plain)) : std::nullopt;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  must(RAND_bytes(room_in(bytes), static_cast<int>(count)) == 1, "make random bytes");
  return bytes;
}

}  // namespace hubtether::crypto
