// Many watches on one HTTP/2 connection. nghttp2 does the framing.
#pragma once

#include <map>

#include "connection.h"

struct nghttp2_session;

namespace hubtether::net {

// It closes the connection when its last watch ends, unless another follows at once.
class Http2Session {
 public:
  // The server has agreed to HTTP/2 on `connection`.
  static std::shared_ptr<Http2Session> start(std::shared_ptr<Connection> connection);

  explicit Http2Session(std::shared_ptr<Connection> connection);

  bool is_closed() const { return failure_.has_value() || connection_->aborted(); }
  bool has_room() const;

  // The request is a GET with a stream. The timeout runs to its headers.
  Task<Result<Response>> exchange(Url endpoint, const Request& request, Duration timeout, Stop stop);

 private:
  struct Exchange;
  struct Callbacks;

  static Task<> read_frames(std::shared_ptr<Http2Session> self);
  static Task<> write_frames(std::shared_ptr<Http2Session> self);
  std::int32_t submit(const Url& endpoint, const Request& request);
  Task<Result<>> receive(Exchange& exchange, const Stream& stream, Duration timeout, Stop stop);
  void close(Error why);
  void close_unless_used();

  const std::shared_ptr<Connection> connection_;
  Socket& socket_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::map<std::int32_t, Exchange*> exchanges_;  // by stream
  std::optional<Error> failure_;
  Signal has_output_;
  std::unique_ptr<runtime::Timer> unused_;
  Scope tasks_;
};

}  // namespace hubtether::net
