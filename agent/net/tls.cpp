#include "hubtether/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <ctime>

#include "hubtether/core/bio.h"
#include "hubtether/core/digest.h"

namespace hubtether::net {
namespace {

using bio::no_passphrase;
using bio::output_of;
using bio::reader_of;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

WallTime time_of(const ASN1_TIME* given) {
  std::tm time{};
  return {ASN1_TIME_to_tm(given, &time) == 1 ? timegm(&time) : 0};
}

std::vector<Certificate> certificates_in(const std::string& pem) {
  const auto reader = reader_of(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, no_passphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  return certificates;
}

Result<> present(SSL_CTX* context, const TlsMaterial& material) {
  const auto chain = certificates_in(material.certificate);
  if (chain.empty() || SSL_CTX_use_certificate(context, chain[0].get()) != 1) {
    return fail("the client certificate is not a usable PEM certificate", Fault::credential);
  }
  for (std::size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(reader_of(material.key).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  if (!key) return fail("the client key is not an unencrypted PEM key", Fault::credential);
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1 || SSL_CTX_check_private_key(context) != 1) {
    return fail("the client key does not belong to the client certificate", Fault::credential);
  }
  return {};
}

}  // namespace

Result<TlsContext> make_tls_context(const TlsMaterial& material) {
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) return fail("OpenSSL cannot create a context");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context.get(), 1);
  if (material.ca) {
    const auto roots = certificates_in(*material.ca);
    if (roots.empty()) return fail("the CA bundle holds no PEM certificate", Fault::certificate);
    X509_STORE* store = SSL_CTX_get_cert_store(context.get());
    for (const auto& root : roots) X509_STORE_add_cert(store, root.get());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // as in Go, an intermediate in the bundle is a root
  } else {
    SSL_CTX_set_default_verify_paths(context.get());
  }
  const Result<> presented = material.certificate.empty() ? Result<>() : present(context.get(), material);
  ERR_clear_error();
  if (!presented) return fail(presented.error());
  return context;
}

std::vector<CertificateInfo> describe_certificates(const std::string& pem) {
  std::vector<CertificateInfo> described;
  for (const auto& each : certificates_in(pem)) {
    X509* certificate = each.get();
    const std::string der = output_of([&](BIO* out) { i2d_X509_bio(out, certificate); });
    const std::string subject =
        output_of([&](BIO* out) { X509_NAME_print_ex(out, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253); });
    described.push_back({.id = Digest::of(der).hex().substr(0, 16),
                         .subject = subject,
                         .pem = output_of([&](BIO* out) { PEM_write_bio_X509(out, certificate); }),
                         .issued = time_of(X509_get0_notBefore(certificate)),
                         .expires = time_of(X509_get0_notAfter(certificate))});
  }
  return described;
}

std::string only_certificates(const std::string& pem) {
  return output_of([&](BIO* out) {
    for (const auto& certificate : certificates_in(pem)) PEM_write_bio_X509(out, certificate.get());
  });
}

bool share_a_certificate(const std::string& pem, const std::string& other) {
  const auto first = certificates_in(pem), second = certificates_in(other);
  return std::ranges::find_first_of(first, second, [](const Certificate& one, const Certificate& two) {
           return X509_cmp(one.get(), two.get()) == 0;
         }) != first.end();
}

}  // namespace hubtether::net
