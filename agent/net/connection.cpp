#include "connection.h"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <openssl/x509v3.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_parser.hpp>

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

  // Takes what it can use from `buffer`.
  Result<> consume(beast::flat_buffer& buffer) {
    error_code error;
    while (buffer.size() > 0 && !is_done() && !error) buffer.consume(put(buffer.data(), error));
    if (refusal) return fail(*refusal);
    if (buffer.size() > max_head_size) return fail("the answer has a header that is too long", Fault::network);
    if (error && error != http::error::need_more)
      return fail("the answer is not HTTP: " + error.message(), Fault::network);
    return {};
  }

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

  std::size_t on_body_impl(beast::string_view body, error_code& error) override {
    if (streaming()) {
      if (auto taken = request_.stream({body.data(), body.size()}); !taken) refusal = taken.error();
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
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, beast::string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  const Request& request_;
};

asio::ssl::context shared_context(const TlsContext& context) {
  SSL_CTX_up_ref(context.get());
  return asio::ssl::context(context.get());
}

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

bool rejects_client_certificate(const error_code& error) {
  if (error.category() != asio::error::get_ssl_category()) return false;
  const int reason = ERR_GET_REASON(static_cast<unsigned long>(error.value()));
  return reason == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE || reason == SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED ||
         reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA || reason == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED;
}

}  // namespace

struct Connection::State {
  explicit State(const TlsContext& shared) : context(shared_context(shared)) {}

  asio::ssl::context context;
  asio::ssl::stream<asio::ip::tcp::socket> tls{loop(), context};
  asio::steady_timer deadline{loop()};
  std::string peer;
  std::optional<Error> aborted;
  bool clean = false, answering = false, closed_unused = false;

  asio::ip::tcp::socket& socket() { return tls.next_layer(); }

  void abort(Error reason) {
    if (!aborted) aborted = std::move(reason);
    error_code ignored;
    static_cast<void>(socket().close(ignored));  // NOLINT(bugprone-unused-return-value)
  }

  tl::unexpected<Error> failure(const error_code& error) const {
    if (aborted) return fail(peer, *aborted);
    const bool closed = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
    return fail(peer + ": " + (closed ? "closed the connection" : error.message()),
                rejects_client_certificate(error) ? Fault::credential : Fault::network);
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
  if (!error && !state.aborted) std::tie(error) = co_await state.socket().async_connect(endpoint, as_values);
  if (error || state.aborted) co_return state.failure(error);
  fcntl(state.socket().native_handle(), F_SETFD, FD_CLOEXEC);
  tune(state.socket().native_handle());
  co_return Result<>();
}

Task<Result<>> Connection::tunnel(const Url& proxy, const HostPort& server) {
  State& state = *state_;
  state.peer = fmt::format("{} through proxy {}", server.str(), proxy.server.str());
  const std::string login =
      proxy.userinfo.empty() ? "" : "Proxy-Authorization: Basic " + base64_encode(proxy.userinfo) + "\r\n";
  const std::string head = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", server.str(), login);
  auto [error, count] = co_await asio::async_write(state.socket(), asio::buffer(head), as_values);

  const Request connect;
  ResponseParser parser(connect);
  parser.skip(true);
  beast::flat_buffer buffer;
  while (!error && !parser.is_done()) {
    std::tie(error, count) = co_await state.socket().async_read_some(buffer.prepare(read_size), as_values);
    buffer.commit(count);
    if (const auto parsed = parser.consume(buffer); !parsed) co_return fail(state.peer, parsed.error());
  }
  if (error) co_return state.failure(error);
  if (parser.response.status / 100 != 2) {
    co_return fail(fmt::format("{}: the proxy answered {}", state.peer, parser.response.status), Fault::network);
  }
  co_return Result<>();
}

Task<Result<>> Connection::handshake(const std::string& server_name) {
  State& state = *state_;
  SSL* ssl = state.tls.native_handle();
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named =
      ip_bytes(server_name).empty()
          ? SSL_set1_host(ssl, server_name.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, server_name.c_str()) == 1
          : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), server_name.c_str()) == 1;
  if (!named) co_return fail(server_name + " cannot be a TLS server name", Fault::certificate);

  const auto [error] = co_await state.tls.async_handshake(asio::ssl::stream_base::client, as_values);
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    co_return fail(fmt::format("{}: its certificate does not verify for {}: {}", state.peer, server_name,
                               X509_verify_cert_error_string(verdict)),
                   Fault::certificate);
  }
  if (error) co_return state.failure(error);
  co_return Result<>();
}

Task<Result<Response>> Connection::exchange(const std::string& head, const Request& request) {
  State& state = *state_;
  state.clean = state.answering = state.closed_unused = false;
  const std::string message = head + request.body;  // one TLS record, one packet
  auto [error, count] = co_await asio::async_write(state.tls, asio::buffer(message), as_values);

  ResponseParser parser(request);
  beast::flat_buffer buffer;
  for (bool streaming = false; !error && !parser.is_done();) {
    std::tie(error, count) = co_await state.tls.async_read_some(buffer.prepare(read_size), as_values);
    if (state.aborted) break;
    state.answering |= count > 0;
    buffer.commit(count);
    if (const auto parsed = parser.consume(buffer); !parsed) co_return fail(parsed.error());
    if (parser.streaming() && !std::exchange(streaming, true)) expire_after(request.stream_timeout);
  }
  if (error == asio::error::eof && parser.is_header_done() && parser.need_eof()) parser.put_eof(error);
  if (!parser.is_done()) {
    state.closed_unused = !parser.got_some() && !state.aborted;
    co_return state.failure(error);
  }
  state.clean = parser.keep_alive() && buffer.size() == 0;
  expire_after(Signal::forever);
  co_return std::move(parser.response);
}

bool Connection::reusable() const {
  if (!state_->clean || state_->aborted) return false;
  char next = 0;
  return recv(state_->socket().native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

bool Connection::answering() const { return state_->answering; }
bool Connection::closed_unused() const { return state_->closed_unused; }

}  // namespace hubtether::net
