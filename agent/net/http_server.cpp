#include "hubtether/net/http_server.h"

#include <fmt/core.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>

#include "hubtether/core/text.h"

namespace hubtether::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

using HttpRequest = http::request<http::empty_body>;
using HttpResponse = http::response<http::string_body>;

const auto as_values = asio::as_tuple(asio::use_awaitable);
constexpr unsigned http_version = 11;
constexpr std::size_t max_connections = 64;
constexpr std::size_t max_request_head_size = std::size_t{8} << 10;
constexpr std::size_t max_fetched_size = std::size_t{16} << 20;
constexpr Duration connection_timeout = 10s;

template <typename Socket>
void hang_up(Socket& socket) {
  error_code ignored;
  static_cast<void>(socket.close(ignored));  // NOLINT(bugprone-unused-return-value)
}

std::unique_ptr<runtime::Timer> hang_up_after(Duration timeout, tcp::socket& socket) {
  return runtime::current().start_timer(timeout, [&socket] { hang_up(socket); });
}

tcp::endpoint endpoint_of(const HostPort& address) { return {asio::ip::make_address(address.host), address.port}; }

HttpResponse response_of(Reply reply) {
  HttpResponse response(http::int_to_status(reply.status), http_version, std::move(reply.body));
  response.set(http::field::content_type, reply.content_type);
  response.set(http::field::allow, "GET, HEAD");
  response.set("X-Content-Type-Options", "nosniff");
  response.keep_alive(false);
  response.prepare_payload();
  return response;
}

// Reads and discards until the client closes. Closing with unread bytes would reset the connection, and the client
// would lose the response.
Task<> linger(tcp::socket& socket) {
  shutdown(socket.native_handle(), SHUT_WR);
  std::array<char, 2048> discarded{};
  error_code error;
  while (!error) std::tie(error, std::ignore) = co_await socket.async_read_some(asio::buffer(discarded), as_values);
}

struct Server {
  tcp::acceptor acceptor{runtime::loop()};
  Router route;
  std::list<std::shared_ptr<tcp::socket>> connections;  // oldest first

  Task<HttpResponse> answer(const HttpRequest& request, error_code error) const {
    if (error == http::error::header_limit) co_return response_of({431, "the headers are larger than 8 KiB\n"});
    if (error) co_return response_of({400, "this is not an HTTP request\n"});
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      co_return response_of({405, "this port is read-only\n"});
    }
    HttpResponse response = response_of(co_await route(std::string(request.target())));
    if (request.method() == http::verb::head) response.body().clear();
    co_return response;
  }
};

Task<> serve_connection(std::shared_ptr<Server> server, std::shared_ptr<tcp::socket> socket, Stop stop) {
  const auto deadline = hang_up_after(connection_timeout, *socket);
  boost::beast::flat_buffer buffer;
  http::request_parser<http::empty_body> parser;
  parser.header_limit(max_request_head_size);
  const auto [error, size] = co_await http::async_read_header(*socket, buffer, parser, as_values);
  if (parser.got_some() && socket->is_open() && !stop.stop_requested()) {
    const HttpResponse response = co_await server->answer(parser.get(), error);
    co_await http::async_write(*socket, response, as_values);
    co_await linger(*socket);
  }
  server->connections.remove(socket);
}

Task<> accept_connections(std::shared_ptr<Server> server, Scope& scope) {
  const Stop stop = scope.token();
  const std::stop_callback close(stop, [&] {
    hang_up(server->acceptor);
    for (const auto& socket : server->connections) hang_up(*socket);
  });
  while (!stop.stop_requested()) {
    const auto socket = std::make_shared<tcp::socket>(runtime::loop());
    const auto [error] = co_await server->acceptor.async_accept(*socket, as_values);
    if (error || stop.stop_requested()) {
      co_await runtime::sleep(100ms, stop);  // out of descriptors, most likely
      continue;
    }
    // The oldest goes, not the newest, so that idle connections cannot starve a liveness probe.
    if (server->connections.size() >= max_connections) {
      hang_up(*server->connections.front());
      server->connections.pop_front();
    }
    server->connections.push_back(socket);
    scope.spawn(serve_connection(server, socket, stop));
  }
}

}  // namespace

Result<> serve(const HostPort& address, Router route, Scope& scope) {
  const auto server = std::make_shared<Server>();
  server->route = std::move(route);
  try {
    server->acceptor = tcp::acceptor(runtime::loop(), endpoint_of(address));
  } catch (const boost::system::system_error& error) {
    return fail(fmt::format("cannot listen on {}: {}", address.str(), error.code().message()));
  }
  scope.spawn(accept_connections(server, scope));
  return {};
}

Task<Result<Reply>> fetch(HostPort address, std::string path, Duration timeout) {
  tcp::socket socket(runtime::loop());
  const auto deadline = hang_up_after(timeout, socket);
  auto [error] = co_await socket.async_connect(endpoint_of(address), as_values);
  if (error) co_return fail(address.str() + ": " + error.message(), Fault::network);

  HttpRequest request(http::verb::get, path, http_version);
  request.set(http::field::host, address.str());
  std::tie(error, std::ignore) = co_await http::async_write(socket, request, as_values);

  boost::beast::flat_buffer buffer(max_request_head_size);
  http::response_parser<http::string_body> parser;
  parser.body_limit(max_fetched_size);
  if (!error) std::tie(error, std::ignore) = co_await http::async_read(socket, buffer, parser, as_values);
  if (error) co_return fail(address.str() + ": no HTTP answer in time", Fault::network);
  co_return Reply{static_cast<int>(parser.get().result_int()), std::move(parser.get().body())};
}

}  // namespace hubtether::net
