// Signatures and encryption, all by OpenSSL and in formats that its command line reads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "hubtether/core/result.h"

struct evp_pkey_st;

namespace hubtether::crypto {

inline constexpr std::size_t secret_key_size = 32;

// A public Ed25519 key.
class PublicKey {
 public:
  // PEM, or only the base64 between its first and last line. The error does not quote it: it may be a private key.
  static Result<PublicKey> parse(std::string_view text);

  std::string str() const;  // one line of base64
  std::string id() const;   // 8 hex digits that tell it from another
  bool verifies(std::string_view message, std::string_view signature) const;
  bool operator==(const PublicKey&) const = default;

 private:
  friend class SigningKey;
  std::string der_;
};

// A private Ed25519 key.
class SigningKey {
 public:
  static SigningKey generate();
  static Result<SigningKey> parse(std::string_view pem);

  std::string pem() const;
  PublicKey public_key() const;
  std::string sign(std::string_view message) const;
  // A secret key for that purpose alone, by HKDF-SHA-256. It tells nothing of this key, or of any other purpose's.
  std::string derive(std::string purpose) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
};

// CMS EncryptedData with AES-256-CBC. It detects no change, so decrypt only what has a good signature.
std::string encrypt(const std::string& secret_key, std::string_view plain);
std::optional<std::string> decrypt(const std::string& secret_key, std::string_view encrypted);

std::string random_bytes(std::size_t count);

}  // namespace hubtether::crypto
