// HTTP/1.1 over TLS to one cluster, on kept-alive connections.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hubtether/core/url.h"
#include "hubtether/net/resolver.h"
#include "hubtether/net/tls.h"

namespace hubtether::net {

// For one response that is not streamed, and for one object or watch line of one that is.
inline constexpr std::size_t max_message_size = std::size_t{16} << 20;

struct Request {
  std::string method = "GET";
  std::string target;  // path and query, already encoded
  std::string content_type, body;
  std::string bearer_token;
  Duration timeout = 30s;  // from dialling to the last byte, or to the headers of a stream

  // If set, the body of a 200 goes here piece by piece, for at most `stream_timeout`. An error ends the request.
  std::function<Result<>(std::string_view)> stream;
  Duration stream_timeout{};

  // Asked at the last moment before the first byte leaves.
  std::function<bool()> permitted;
};

struct Response {
  int status = 0;
  std::string body;
  std::optional<Duration> retry_after;
};

// Must outlive its requests.
class HttpClient {
 public:
  struct Options {
    Url endpoint;
    std::vector<HostPort> addresses;
    std::string tls_server_name;
    std::optional<Url> proxy;  // else from the environment
    bool loopback_is_direct = false;
  };

  explicit HttpClient(Options options);
  ~HttpClient();

  // Must succeed before the first request. New material closes every connection.
  Result<> use_tls(const TlsMaterial& material);

  Task<Result<Response>> send(const Request& request, Stop stop);

  // Fails the requests in flight and closes the idle connections. The next dial starts at another address.
  void drop_connections();

  // The server is back: GETs that are still waiting for a first byte may have gone nowhere, and start again.
  void repeat_unanswered();

  // Closes connections that have not been used for a while, but for one.
  void close_spare_connections();

  // How many addresses the latest dial had to choose from.
  std::size_t address_count() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hubtether::net
