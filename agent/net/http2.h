// Many requests on one HTTP/2 connection. nghttp2 does the framing.
#pragma once

#include <map>

#include "connection.h"

struct nghttp2_session;

namespace hubtether::net {

// A request that fails or times out ends only its own stream.
class Http2Session {
 public:
  // The server has agreed to HTTP/2 on `connection`.
  static std::shared_ptr<Http2Session> start(std::shared_ptr<Connection> connection);

  explicit Http2Session(std::shared_ptr<Connection> connection);

  bool is_closed() const { return failure_.has_value(); }
  bool is_unused() const { return exchanges_.empty(); }
  bool has_room() const;

  Task<Outcome> exchange(Url endpoint, const Request& request, Stop stop);

  // Pings the server. The connection is in doubt until anything arrives on it, and is closed if nothing does.
  void probe();
  bool in_doubt() const { return in_doubt_; }

  // These fail requests with Fault::replaced. One whose response is arriving goes on until it stalls for `patience`.
  void end_watches(Duration patience);
  void retire(Duration patience);  // takes no more requests, and closes after the last

  void close(Error why);

 private:
  struct Exchange;
  struct Callbacks;

  static Task<> read_frames(std::shared_ptr<Http2Session> self);
  static Task<> write_frames(std::shared_ptr<Http2Session> self);
  std::int32_t submit(const Url& endpoint, const Request& request);
  Task<Result<>> receive(Exchange& exchange, Stop stop);
  void close_if_retired();

  const std::shared_ptr<Connection> connection_;
  Socket& socket_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::map<std::int32_t, Exchange*> exchanges_;  // by stream
  std::uint64_t answers_ = 0;
  bool in_doubt_ = false, retired_ = false;
  std::optional<Error> failure_;
  Signal has_output_;
  Scope tasks_;
};

}  // namespace hubtether::net
