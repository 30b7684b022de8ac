#include "socket.h"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "hubtether/core/file.h"

namespace hubtether::net {
namespace {

namespace asio = boost::asio;

const auto no_throw = asio::as_tuple(asio::use_awaitable);

std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> shared_buffer;

// Keeps NAT entries alive under a quiet watch, and notices a dead peer within a minute.
void tune(int socket) {
  const auto set = [socket](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

// A key exchange can take milliseconds, and a sync opens many connections at once. Allowing one in each turn of the
// loop leaves room for probes.
Task<> wait_for_handshake_turn() {
  static bool taken = false;
  while (taken) co_await runtime::yield();  // NOLINT(bugprone-infinite-loop): the handler below ends it
  taken = true;
  asio::post(runtime::loop(), [] { taken = false; });
}

// Makes the handshake verify the certificate against this name or address.
bool expect_server(SSL* tls, const std::string& name) {
  SSL_set_hostflags(tls, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (is_ip_address(name)) return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), name.c_str()) == 1;
  return SSL_set1_host(tls, name.c_str()) == 1 && SSL_set_tlsext_host_name(tls, name.c_str()) == 1;
}

SessionTicket copy_of(const SSL_SESSION* session) { return {SSL_SESSION_dup(session), SSL_SESSION_free}; }

bool rejects_client_certificate(int reason) {
  return reason == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE || reason == SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED ||
         reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA || reason == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED;
}

}  // namespace

Socket::Socket(const TlsContext& context) : tcp_(runtime::loop()), tls_(SSL_new(context.get()), SSL_free) {
  if (!tls_) throw std::bad_alloc();
}

void Socket::abort(Error reason) {
  if (!aborted_) aborted_ = std::move(reason);
  boost::system::error_code ignored;
  static_cast<void>(tcp_.close(ignored));  // NOLINT(bugprone-unused-return-value)
}

Task<Result<>> Socket::connect(HostPort address) {
  peer_ = address.str();
  boost::system::error_code error;
  const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(address.host, error), address.port);
  if (!error && !aborted_) std::tie(error) = co_await tcp_.async_connect(endpoint, no_throw);
  if (error || aborted_) co_return failure(error.message());
  fcntl(tcp_.native_handle(), F_SETFD, FD_CLOEXEC);
  tune(tcp_.native_handle());
  co_return Result<>();
}

Task<Result<>> Socket::handshake(Handshake wanted) {
  const std::string& server_name = wanted.server_name;
  if (aborted_) co_return fail(peer_, *aborted_);
  if (encrypted()) {
    nest_session();
  } else {
    tcp_.non_blocking(true);
    SSL_set_fd(tls_.get(), tcp_.native_handle());
  }
  if (!expect_server(tls_.get(), server_name)) {
    co_return fail(server_name + " cannot be a TLS server name", Fault::certificate);
  }
  constexpr std::string_view protocols = "\x02h2\x08http/1.1";
  if (wanted.ticket) resume(std::move(wanted.ticket));
  if (wanted.offers_http2)
    SSL_set_alpn_protos(tls_.get(), reinterpret_cast<const unsigned char*>(protocols.data()), protocols.size());
  const auto shaken = co_await complete(SSL_connect);
  if (const long verdict = SSL_get_verify_result(tls_.get()); verdict != X509_V_OK) {
    co_return fail(fmt::format("{}: its certificate does not verify for {}: {}", peer_, server_name,
                               X509_verify_cert_error_string(verdict)),
                   Fault::certificate);
  }
  co_return shaken.map([](int) {});
}

// OpenSSL spoils a session whose connection ends without a goodbye, as most do here. So each side keeps a copy.
void Socket::resume(std::shared_ptr<SessionTicket> ticket) {
  ticket_ = std::move(ticket);
  SSL_set_app_data(tls_.get(), ticket_.get());
  SSL_CTX* context = SSL_get_SSL_CTX(tls_.get());
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context, [](SSL* tls, SSL_SESSION* session) {
    if (auto* latest = static_cast<SessionTicket*>(SSL_get_app_data(tls))) *latest = copy_of(session);
    return 0;
  });
  // A resumed session's certificate is not checked again.
  const X509* certificate = *ticket_ ? SSL_SESSION_get0_peer(ticket_->get()) : nullptr;
  if (certificate != nullptr && X509_cmp_current_time(X509_get0_notAfter(certificate)) > 0)
    SSL_set_session(tls_.get(), copy_of(ticket_->get()).get());
}

bool Socket::speaks_http2() const {
  const unsigned char* name = nullptr;
  unsigned int length = 0;
  SSL_get0_alpn_selected(tls_.get(), &name, &length);
  return std::string_view(reinterpret_cast<const char*>(name), length) == "h2";
}

void Socket::nest_session() {
  decltype(tls_) inner(SSL_new(SSL_get_SSL_CTX(tls_.get())), SSL_free);
  BIO* carrier = inner ? BIO_new(BIO_f_ssl()) : nullptr;
  if (carrier == nullptr) throw std::bad_alloc();
  SSL* outer = tls_.release();
  // Freeing the BIO would otherwise write a close_notify to a descriptor that may by then be another connection's.
  SSL_set_quiet_shutdown(outer, 1);
  BIO_set_ssl(carrier, outer, BIO_CLOSE);
  SSL_set_bio(inner.get(), carrier, carrier);
  tls_ = std::move(inner);
}

Task<Result<>> Socket::write(std::string bytes) {
  if (encrypted()) {
    const auto send = [&bytes](SSL* tls) { return SSL_write(tls, bytes.data(), static_cast<int>(bytes.size())); };
    co_return (co_await complete(send)).map([](int) {});
  }
  const auto [error, count] = co_await asio::async_write(tcp_, asio::buffer(bytes), no_throw);
  co_return error ? failure(error.message()) : Result<>();
}

Task<Result<std::string_view>> Socket::read() {
  if (encrypted()) {
    const auto receive = [](SSL* tls) { return SSL_read(tls, shared_buffer.data(), shared_buffer.size()); };
    co_return (co_await complete(receive)).map([](int count) { return std::string_view(shared_buffer.data(), count); });
  }
  // Other tasks run between Asio's read and its completion, so it cannot fill the shared buffer itself.
  std::string bytes(1024, '\0');
  const auto [error, count] = co_await tcp_.async_read_some(asio::buffer(bytes), no_throw);
  if (error) co_return failure(error.message());
  co_return std::string_view(shared_buffer.data(), bytes.copy(shared_buffer.data(), count));
}

// Asks OpenSSL and not the socket, where a session ticket may be waiting.
bool Socket::quiet() {
  if (aborted_) return false;
  char next = 0;
  ERR_clear_error();
  const int count = SSL_peek(tls_.get(), &next, 1);
  return count <= 0 && SSL_get_error(tls_.get(), count) == SSL_ERROR_WANT_READ;
}

// Repeats an OpenSSL call until it no longer has to wait for the socket, and returns its count.
Task<Result<int>> Socket::complete(std::function<int(SSL*)> call) {
  while (true) {
    if (SSL_is_init_finished(tls_.get()) == 0) co_await wait_for_handshake_turn();
    if (aborted_) co_return fail(peer_, *aborted_);  // the descriptor's number may by now be another connection's
    ERR_clear_error();
    errno = 0;
    const int count = call(tls_.get());
    if (count > 0) watchdog_.note_progress();
    if (count > 0) co_return count;
    const int kind = SSL_get_error(tls_.get(), count);
    closed_in_order_ = kind == SSL_ERROR_ZERO_RETURN;
    if (kind != SSL_ERROR_WANT_READ && kind != SSL_ERROR_WANT_WRITE) co_return tls_failure(kind);
    const auto ready = kind == SSL_ERROR_WANT_READ ? asio::socket_base::wait_read : asio::socket_base::wait_write;
    const auto [error] = co_await tcp_.async_wait(ready, no_throw);
    if (error) co_return failure(error.message());
    watchdog_.note_progress();  // on a slow link, one TLS record takes long
  }
}

// After an abort, report its reason and not the closed socket's error.
tl::unexpected<Error> Socket::failure(const std::string& what, Fault fault) const {
  return fail(peer_, aborted_.value_or(Error{what, fault}));
}

tl::unexpected<Error> Socket::tls_failure(int kind) const {
  if (kind == SSL_ERROR_SYSCALL && errno != 0) return failure(system_error_text());
  const unsigned long code = ERR_get_error();
  if (kind != SSL_ERROR_SSL || ERR_GET_REASON(code) == SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    return failure("closed the connection");
  }
  const char* reason = ERR_reason_error_string(code);
  return failure(std::string("TLS: ") + (reason != nullptr ? reason : "an unknown error"),
                 rejects_client_certificate(ERR_GET_REASON(code)) ? Fault::credential : Fault::network);
}

}  // namespace hubtether::net
