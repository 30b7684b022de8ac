#include "hubtether/net/http_server.h"

#include <fmt/core.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <list>

#include "hubtether/core/text.h"

namespace hubtether::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

const auto with_error = asio::as_tuple(asio::use_awaitable);
constexpr std::size_t max_visitors = 64;
constexpr std::size_t max_request_size = std::size_t{8} << 10;
constexpr std::size_t max_fetched_size = std::size_t{16} << 20;
constexpr Duration visit_timeout = 10s;

template <typename Socket>
void hang_up(Socket& socket) {
  error_code ignored;
  static_cast<void>(socket.close(ignored));  // NOLINT(bugprone-unused-return-value)
}

// Closes the socket when the time is up, or when this is destroyed.
asio::steady_timer close_after(Duration timeout, const std::shared_ptr<tcp::socket>& socket) {
  asio::steady_timer timer(runtime::loop(), timeout);
  timer.async_wait([socket](const error_code&) { hang_up(*socket); });
  return timer;
}

// Appends what arrives next; false at the end.
Task<bool> receive(tcp::socket& socket, std::string& received) {
  std::array<char, 2048> buffer{};
  const auto [error, count] = co_await socket.async_read_some(asio::buffer(buffer), with_error);
  received.append(buffer.data(), count);
  co_return !error;
}

std::string message_of(const Reply& reply, bool with_body = true) {
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n{}",
      reply.status, std::string(http::obsolete_reason(http::int_to_status(reply.status))), reply.content_type,
      reply.body.size(), with_body ? reply.body : "");
}

struct Server {
  tcp::acceptor acceptor{runtime::loop()};
  std::function<Reply(std::string_view)> route;
  std::list<std::shared_ptr<tcp::socket>> visitors;  // oldest first

  // Nothing while the request is incomplete.
  std::optional<std::string> answer(const std::string& received) const {
    http::request_parser<http::empty_body> parser;
    parser.header_limit(max_request_size);
    error_code error;
    parser.put(asio::buffer(received), error);
    if (error == http::error::need_more) return std::nullopt;
    if (error == http::error::header_limit) return message_of({431, "the headers are larger than 8 KiB\n"});
    if (!parser.is_header_done()) return message_of({400, "this is not an HTTP request\n"});
    const http::verb method = parser.get().method();
    if (method != http::verb::get && method != http::verb::head) return message_of({405, "this port is read-only\n"});
    const std::string target(parser.get().target());
    return message_of(route(split(target, '?')[0]), method == http::verb::get);
  }
};

Task<> attend(std::shared_ptr<Server> server, std::shared_ptr<tcp::socket> socket, Stop stop) {
  const auto deadline = close_after(visit_timeout, socket);
  std::string received;
  std::optional<std::string> answer;
  while (!answer && co_await receive(*socket, received) && !stop.stop_requested()) answer = server->answer(received);
  if (answer) {
    co_await asio::async_write(*socket, asio::buffer(*answer), with_error);
    // Closing with unread bytes would reset the connection, and the visitor would lose the answer.
    shutdown(socket->native_handle(), SHUT_WR);
    while (co_await receive(*socket, received)) received.clear();
  }
  server->visitors.remove(socket);
}

Task<> accept_visitors(std::shared_ptr<Server> server, Scope& scope) {
  const Stop stop = scope.token();
  const std::stop_callback close(stop, [&] {
    hang_up(server->acceptor);
    for (const auto& visitor : server->visitors) hang_up(*visitor);
  });
  while (!stop.stop_requested()) {
    const auto socket = std::make_shared<tcp::socket>(runtime::loop());
    const auto [error] = co_await server->acceptor.async_accept(*socket, with_error);
    if (error || stop.stop_requested()) {
      co_await runtime::sleep(100ms, stop);  // out of descriptors, most likely
      continue;
    }
    // The oldest goes, not the newest, so that idle connections cannot starve a liveness probe.
    if (server->visitors.size() >= max_visitors) {
      hang_up(*server->visitors.front());
      server->visitors.pop_front();
    }
    server->visitors.push_back(socket);
    scope.spawn(attend(server, socket, stop));
  }
}

tcp::endpoint endpoint_of(const HostPort& address) { return {asio::ip::make_address(address.host), address.port}; }

}  // namespace

Result<> serve(const HostPort& address, std::function<Reply(std::string_view)> route, Scope& scope) {
  const auto server = std::make_shared<Server>();
  server->route = std::move(route);
  try {
    server->acceptor = tcp::acceptor(runtime::loop(), endpoint_of(address));
  } catch (const boost::system::system_error& error) {
    return fail(fmt::format("cannot listen on {}: {}", address.str(), error.code().message()));
  }
  scope.spawn(accept_visitors(server, scope));
  return {};
}

Task<Result<Reply>> fetch(HostPort address, std::string path, Duration timeout) {
  const auto socket = std::make_shared<tcp::socket>(runtime::loop());
  const auto deadline = close_after(timeout, socket);
  const auto [error] = co_await socket->async_connect(endpoint_of(address), with_error);
  if (error) co_return fail(address.str() + ": " + error.message(), Fault::network);
  const std::string request = fmt::format("GET {} HTTP/1.0\r\nHost: {}\r\n\r\n", path, address.str());
  co_await asio::async_write(*socket, asio::buffer(request), with_error);
  std::string received;
  while (received.size() < max_fetched_size && co_await receive(*socket, received)) {
  }
  http::response_parser<http::empty_body> parser;
  error_code malformed;
  const std::size_t head_size = parser.put(asio::buffer(received), malformed);
  if (!parser.is_header_done()) co_return fail(address.str() + ": no HTTP answer in time", Fault::network);
  co_return Reply{static_cast<int>(parser.get().result_int()), received.substr(head_size)};
}

}  // namespace hubtether::net
