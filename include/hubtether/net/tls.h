// TLS contexts and certificates, from PEM text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hubtether/core/result.h"
#include "hubtether/core/time.h"

struct ssl_ctx_st;

namespace hubtether::net {

// PEM text. Holds a private key.
struct TlsMaterial {
  std::optional<std::string> ca;  // nothing for the system's roots
  std::string certificate, key;
  bool operator==(const TlsMaterial&) const = default;
};

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// A client context that trusts this CA bundle and nothing else.
Result<TlsContext> make_tls_context(const TlsMaterial& material);

struct CertificateInfo {
  std::string id;  // 16 hex digits of its SHA-256 fingerprint
  std::string subject, pem;
  WallTime issued, expires;
};

// Those of a bundle, in order.
std::vector<CertificateInfo> describe_certificates(const std::string& pem);

// Without whatever else the file holds, such as a private key.
std::string only_certificates(const std::string& pem);

// Whether two bundles have a certificate in common.
bool share_a_certificate(const std::string& pem, const std::string& other);

}  // namespace hubtether::net
