// Text in and out of OpenSSL.
#pragma once

#include <openssl/bio.h>

#include <memory>
#include <string>
#include <string_view>

namespace hubtether::bio {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

inline Bio reader_of(std::string_view text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// What `write` puts into the BIO that it is given.
std::string output_of(const auto& write) {
  const Bio out(BIO_new(BIO_s_mem()), BIO_free);
  write(out.get());
  std::string text(BIO_ctrl_pending(out.get()), '\0');
  BIO_read(out.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

// Without this, OpenSSL asks the terminal for the passphrase of an encrypted key.
inline int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace hubtether::bio
