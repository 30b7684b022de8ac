// The seam between the agent and a cluster: requests go in, and responses come out. In production it is HTTPS on
// kept-alive connections; in the simulator it leads to an API server in memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hubtether/core/url.h"
#include "hubtether/net/tls.h"
#include "hubtether/runtime/task.h"

namespace hubtether::net {

// For one response that is not streamed, and for one object or watch line of one that is.
inline constexpr std::size_t max_message_size = std::size_t{16} << 20;

// How to reach one cluster.
struct Route {
  Url endpoint;
  std::vector<HostPort> addresses;  // dialled instead of the endpoint's host
  std::string tls_server_name;
  std::optional<Url> proxy;  // else from the environment
  bool operator==(const Route&) const = default;
};

// Receives the body of a 200 piece by piece.
struct Stream {
  std::function<Result<>(std::string_view)> receive;  // an error ends the request
  Duration timeout{};                                 // from the headers to the last byte
  std::function<void()> opened;                       // optional: the headers have arrived, and no piece yet
  Duration patience{};                                // after the timeout, it fails once it stalls for this long
  bool is_watch = false;  // it is long and mostly quiet, so it does not count among the requests under way
};

struct Request {
  std::string method = "GET";
  std::string target;  // path and query, already encoded
  std::string accept = "application/json";
  std::string content_type, body;
  std::string bearer_token;
  // To get a connection, and then again to the last byte, or to the headers of a stream.
  Duration timeout = 30s;
  std::optional<Stream> stream;
  bool gzip = false;        // the answer may come compressed
  bool urgent = false;      // it has a connection to itself
  bool goes_first = false;  // it does not queue. Others that are not urgent may, and their timeout starts afterwards

  // Asked at the last moment before the first byte leaves. False ends the request with Fault::stopped.
  std::function<bool()> permitted;

  bool is_watch() const { return stream && stream->is_watch; }
};

struct Response {
  int status = 0;
  std::string body;
  std::optional<Duration> retry_after;
  std::vector<std::string> warnings;  // the values of its Warning headers
  std::string date;                   // its Date header
};

// To one cluster. Must outlive its requests.
class Transport {
 public:
  virtual ~Transport() = default;

  // Must succeed before the first request. New material closes every connection.
  virtual Result<> use_tls(const TlsMaterial& material) = 0;

  // Fails with Fault::network when refused, reset or timed out, and with Fault::stopped as soon as it is stopped.
  virtual Task<Result<Response>> send(const Request& request, Stop stop) = 0;

  // Fails the requests in flight with Fault::replaced, and closes the idle connections. A response that is arriving
  // continues until it stalls for `patience`. The next dial starts at another address.
  virtual void drop_connections(Duration patience) = 0;

  // After a timeout, which a slow server causes as well as a dead connection. Watches end as above. Other requests go
  // on, and so does every connection that may still prove to work.
  virtual void doubt_connections(Duration patience) = 0;

  // Call when the server has answered again. A connection that is still in doubt is then given up, and its GETs
  // are sent again. With HTTP/2, an answer that is arriving may finish, as it may only be in a slow link's queue.
  virtual void drop_overtaken() = 0;

  // Closes connections that have not been used for a while, but for those that will be needed again.
  virtual void close_spare_connections() = 0;

  // How many addresses the latest dial had to choose from.
  virtual std::size_t address_count() const = 0;
};

// A worker on loopback is dialled directly, whatever HTTPS_PROXY says.
enum class Peer { hub, worker };

using Dialer = std::function<std::unique_ptr<Transport>(const Route&, Peer)>;

// The Dialer of production.
std::unique_ptr<Transport> https(const Route& route, Peer peer);

}  // namespace hubtether::net
