// The client's side of HTTP/1.1 without any I/O: requests become bytes, and bytes become responses.
//
// Beast does both. Its stream algorithms are left out because they need a read buffer for each connection, and most
// connections are quiet watches.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "hubtether/net/transport.h"

namespace hubtether::net {

inline constexpr const char* user_agent = "hubtether/" HUBTETHER_VERSION;
inline constexpr std::size_t max_head_size = std::size_t{64} << 10;  // of a response

// Whether its target and token can stand in a header.
Result<> check_request(const Request& request);
std::optional<Duration> parse_retry_after(std::string_view header);

Result<std::string> encode_request(const Url& endpoint, const Request& request);

// Asks `proxy` for a tunnel to `server`.
Result<std::string> encode_connect(const Url& proxy, const HostPort& server);

// Reads one response, however it is cut into pieces.
class ResponseReader {
 public:
  // With a `stream`, which must outlive this, the body of a 200 goes there as it arrives.
  explicit ResponseReader(const Stream* stream = nullptr);
  ~ResponseReader();

  // For the response to CONNECT, which ends with its headers. Call it first.
  void expect_no_body();

  Result<> feed(std::string_view bytes);

  // The server has closed the connection in order, which ends a body that has no length.
  void feed_end();

  bool streaming() const;  // the headers of a streamed 200 have arrived
  bool done() const;

  // Once done.
  bool leaves_connection_clean() const;
  Response take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hubtether::net
