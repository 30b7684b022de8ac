// OpenSSL works on the socket itself. Asio's TLS stream would keep 68 KiB of buffers for each quiet watch.
#include "connection.h"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/basic_parser.hpp>

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"

namespace hubtether::net {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using boost::system::error_code;

const auto as_values = asio::as_tuple(asio::use_awaitable);
constexpr std::size_t read_size = std::size_t{16} << 10;  // one TLS record
constexpr std::size_t max_head_size = std::size_t{64} << 10;

// Beast's parser alone, without its stream algorithms: it hands over each piece of a watch as it arrives.
class ResponseParser final : public http::basic_parser<false> {
 public:
  Response response;
  std::optional<Error> refusal;

  explicit ResponseParser(const Request& request) : request_(request) {
    header_limit(max_head_size);
    body_limit(std::numeric_limits<std::uint64_t>::max());
    eager(true);
  }

  bool streaming() const { return request_.stream && response.status == 200; }

  Result<> consume(std::string_view bytes) {
    if (!unparsed_.empty()) bytes = unparsed_.append(bytes);
    error_code error;
    while (!bytes.empty() && !is_done() && !error) bytes.remove_prefix(put(asio::buffer(bytes), error));
    unparsed_ = std::string(bytes);
    if (refusal) return fail(*refusal);
    if (unparsed_.size() > max_head_size) return fail("the answer has a header that is too long", Fault::network);
    if (error && error != http::error::need_more)
      return fail("the answer is not HTTP: " + error.message(), Fault::network);
    return {};
  }

  bool leaves_connection_clean() const { return keep_alive() && unparsed_.empty(); }

 private:
  void on_response_impl(int status, beast::string_view /*reason*/, int /*version*/, error_code& /*error*/) override {
    response.status = status;
  }

  void on_field_impl(http::field field, beast::string_view /*name*/, beast::string_view value,
                     error_code& /*error*/) override {
    if (field != http::field::retry_after) return;
    if (const auto seconds = parse_unsigned({value.data(), value.size()})) {
      response.retry_after = std::chrono::seconds(std::min(*seconds, 3600ULL));
    }
  }

  void on_header_impl(error_code& /*error*/) override {
    if (streaming() && request_.stream->opened) request_.stream->opened();
  }

  std::size_t on_body_impl(beast::string_view body, error_code& error) override {
    if (streaming()) {
      if (auto taken = request_.stream->receive({body.data(), body.size()}); !taken) refusal = taken.error();
    } else if (response.body.size() + body.size() > max_message_size) {
      refusal = Error{fmt::format("the answer is larger than the limit of {} MiB", max_message_size >> 20U)};
    } else {
      response.body.append(body.data(), body.size());
    }
    if (refusal) error = http::error::body_limit;
    return body.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remain*/, beast::string_view body, error_code& error) override {
    return on_body_impl(body, error);
  }

  void on_request_impl(http::verb, beast::string_view, beast::string_view, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, beast::string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  const Request& request_;
  std::string unparsed_;
};

// One for all connections: what is read is parsed before anything else runs.
std::array<char, read_size> arrived;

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

// A key exchange can take milliseconds, and a sync opens many connections at once. One in each turn of the loop leaves
// room for probes.
Task<> wait_for_handshake_turn() {
  static bool taken = false;
  while (std::exchange(taken, true)) co_await runtime::yield();
  asio::post(runtime::loop(), [] { taken = false; });
}

bool rejects_client_certificate(int reason) {
  return reason == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE || reason == SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED ||
         reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA || reason == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED;
}

}  // namespace

struct Connection::State {
  explicit State(const TlsContext& context) : tls(SSL_new(context.get()), SSL_free) {
    if (!tls) throw std::bad_alloc();
  }

  asio::ip::tcp::socket socket{runtime::loop()};
  std::unique_ptr<SSL, decltype(&SSL_free)> tls;
  asio::steady_timer deadline{runtime::loop()};
  std::string peer;
  std::optional<Error> aborted;
  bool clean = false, answering = false, closed_unused = false;
  bool closed_in_order = false;  // the server sent TLS's goodbye

  void abort(Error reason) {
    if (!aborted) aborted = std::move(reason);
    error_code ignored;
    static_cast<void>(socket.close(ignored));  // NOLINT(bugprone-unused-return-value)
  }

  tl::unexpected<Error> failure(const std::string& what, Fault fault = Fault::network) const {
    return aborted ? fail(peer, *aborted) : fail(peer + ": " + what, fault);
  }

  tl::unexpected<Error> tls_failure(int kind) {
    closed_in_order = kind == SSL_ERROR_ZERO_RETURN;
    const unsigned long code = ERR_get_error();
    if (kind == SSL_ERROR_SYSCALL && errno != 0) return failure(system_error_text());
    if (kind != SSL_ERROR_SSL || ERR_GET_REASON(code) == SSL_R_UNEXPECTED_EOF_WHILE_READING)
      return failure("closed the connection");
    const char* reason = ERR_reason_error_string(code);
    return failure(std::string("TLS: ") + (reason != nullptr ? reason : "an unknown error"),
                   rejects_client_certificate(ERR_GET_REASON(code)) ? Fault::credential : Fault::network);
  }

  // Repeats an OpenSSL call until it needs to wait for the socket no more. Returns its count.
  Task<Result<int>> complete(std::function<int(SSL*)> call) {
    while (true) {
      if (SSL_is_init_finished(tls.get()) == 0) co_await wait_for_handshake_turn();
      if (aborted) co_return failure("");  // the descriptor's number may by now be another connection's
      ERR_clear_error();
      errno = 0;
      const int count = call(tls.get());
      if (count > 0) co_return count;
      const int kind = SSL_get_error(tls.get(), count);
      if (kind != SSL_ERROR_WANT_READ && kind != SSL_ERROR_WANT_WRITE) co_return tls_failure(kind);
      const auto ready = kind == SSL_ERROR_WANT_READ ? asio::socket_base::wait_read : asio::socket_base::wait_write;
      if (const auto [error] = co_await socket.async_wait(ready, as_values); error) co_return failure(error.message());
    }
  }
};

Connection::Connection(const TlsContext& context) : state_(std::make_shared<State>(context)) {}
Connection::~Connection() = default;

void Connection::abort(Error reason) { state_->abort(std::move(reason)); }

void Connection::expire_after(Duration timeout) {
  state_->deadline.expires_after(timeout);
  state_->deadline.async_wait([weak = std::weak_ptr(state_)](const error_code& cancelled) {
    const auto state = weak.lock();
    // A timer that has fired cannot be cancelled, so look at the current deadline.
    if (!cancelled && state && state->deadline.expiry() <= std::chrono::steady_clock::now()) {
      state->abort({"no answer in time", Fault::network});
    }
  });
}

Task<Result<>> Connection::connect(HostPort address) {
  State& state = *state_;
  state.peer = address.str();
  error_code error;
  const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(address.host, error), address.port);
  if (!error && !state.aborted) std::tie(error) = co_await state.socket.async_connect(endpoint, as_values);
  if (error || state.aborted) co_return state.failure(error.message());
  fcntl(state.socket.native_handle(), F_SETFD, FD_CLOEXEC);
  tune(state.socket.native_handle());
  co_return Result<>();
}

Task<Result<>> Connection::tunnel(const Url& proxy, const HostPort& server) {
  State& state = *state_;
  state.peer = fmt::format("{} through proxy {}", server.str(), proxy.server.str());
  const std::string login =
      proxy.userinfo.empty() ? "" : "Proxy-Authorization: Basic " + base64_encode(proxy.userinfo) + "\r\n";
  const std::string head = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", server.str(), login);
  auto [error, count] = co_await asio::async_write(state.socket, asio::buffer(head), as_values);

  const Request connect;
  ResponseParser parser(connect);
  parser.skip(true);
  std::string buffer(1024, '\0');
  while (!error && !parser.is_done()) {
    std::tie(error, count) = co_await state.socket.async_read_some(asio::buffer(buffer), as_values);
    if (const auto parsed = parser.consume({buffer.data(), count}); !parsed) co_return fail(state.peer, parsed.error());
  }
  if (error) co_return state.failure(error.message());
  if (parser.response.status / 100 != 2) {
    co_return fail(fmt::format("{}: the proxy answered {}", state.peer, parser.response.status), Fault::network);
  }
  co_return Result<>();
}

Task<Result<>> Connection::handshake(const std::string& server_name) {
  State& state = *state_;
  SSL* ssl = state.tls.get();
  if (state.aborted) co_return state.failure("");
  state.socket.non_blocking(true);
  SSL_set_fd(ssl, state.socket.native_handle());
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named =
      ip_bytes(server_name).empty()
          ? SSL_set1_host(ssl, server_name.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, server_name.c_str()) == 1
          : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), server_name.c_str()) == 1;
  if (!named) co_return fail(server_name + " cannot be a TLS server name", Fault::certificate);

  const auto shaken = co_await state.complete(SSL_connect);
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    co_return fail(fmt::format("{}: its certificate does not verify for {}: {}", state.peer, server_name,
                               X509_verify_cert_error_string(verdict)),
                   Fault::certificate);
  }
  co_return shaken.map([](int) {});
}

Task<Result<Response>> Connection::exchange(const std::string& head, const Request& request) {
  State& state = *state_;
  state.clean = state.answering = state.closed_unused = false;
  const std::string message = head + request.body;  // one TLS record, one packet
  auto count = co_await state.complete(
      [&](SSL* tls) { return SSL_write(tls, message.data(), static_cast<int>(message.size())); });

  ResponseParser parser(request);
  for (bool streaming = false; count && !parser.is_done();) {
    if (state.answering) co_await runtime::yield();  // a long list is always ready to be read, and must not hog the loop
    count = co_await state.complete([](SSL* tls) { return SSL_read(tls, arrived.data(), arrived.size()); });
    if (!count) break;
    state.answering = true;
    if (const auto parsed = parser.consume({arrived.data(), static_cast<std::size_t>(*count)}); !parsed)
      co_return fail(parsed.error());
    if (parser.streaming() && !std::exchange(streaming, true)) expire_after(request.stream->timeout);
  }
  if (error_code cut_short; state.closed_in_order && parser.is_header_done() && parser.need_eof())
    parser.put_eof(cut_short);
  if (!parser.is_done()) {
    state.closed_unused = !state.answering && !state.aborted;
    co_return fail(count.error());
  }
  state.clean = parser.leaves_connection_clean();
  expire_after(Signal::forever);
  co_return std::move(parser.response);
}

bool Connection::reusable() const {
  if (!state_->clean || state_->aborted || SSL_has_pending(state_->tls.get()) == 1) return false;
  char next = 0;
  return recv(state_->socket.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

bool Connection::answering() const { return state_->answering; }
bool Connection::closed_unused() const { return state_->closed_unused; }

}  // namespace hubtether::net
