#include "http2.h"

#include <nghttp2/nghttp2.h>

#include "hubtether/core/text.h"
#include "hubtether/net/http_codec.h"
#include "hubtether/runtime/breather.h"
#include "response_body.h"

namespace hubtether::net {
namespace {

constexpr std::uint32_t max_streams = 100;  // what an API server allows by default
// All that a long list can queue in front of a watch: 2 s of a 2 Mbit/s link. It fills 25 Mbit/s at 80 ms.
constexpr std::int32_t window = 512 << 10;

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

std::uint8_t* as_bytes(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

// nghttp2's callbacks only fill this in. Its own task hands the data on, so nothing is thrown through C.
struct Http2Session::Exchange {
  Exchange(const Request& sent, std::string server) : request(sent), peer(std::move(server)), unsent(sent.body) {}

  void give_up(Error why) {
    if (!failure) failure = fail(peer, std::move(why)).value();
    moved.notify();
  }

  void replace(Duration patience) {
    if (!has_headers) return give_up(replaced());
    watchdog.suspect(patience_for(request.stream ? &*request.stream : nullptr, patience), replaced());
  }

  const Request& request;
  const std::string peer;
  std::string_view unsent;
  Response response;  // its body is what has yet to be handed on
  std::size_t head_size = 0;
  bool has_headers = false, gzipped = false, complete = false;
  std::optional<std::uint32_t> closed;  // with this error code
  std::optional<Error> failure;         // of this stream alone
  Watchdog watchdog{[this](Error why) { give_up(std::move(why)); }};
  Signal moved;
};

struct Http2Session::Callbacks {
  static Exchange* find(void* self, std::int32_t stream) {
    const auto& exchanges = static_cast<Http2Session*>(self)->exchanges_;
    const auto found = exchanges.find(stream);
    return found != exchanges.end() ? found->second : nullptr;
  }

  template <typename Note>
  static int with(void* self, std::int32_t stream, Note note) {
    if (Exchange* exchange = find(self, stream)) {
      note(*exchange);
      exchange->moved.notify();
    }
    return 0;
  }

  static int leaving(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    Exchange* exchange = frame->hd.type == NGHTTP2_HEADERS ? find(self, frame->hd.stream_id) : nullptr;
    if (exchange == nullptr || !exchange->request.permitted || exchange->request.permitted()) return 0;
    exchange->failure = Error{"stopped", Fault::stopped};
    exchange->moved.notify();
    return NGHTTP2_ERR_CANCEL;
  }

  static ssize_t body(nghttp2_session* /*session*/, std::int32_t stream, std::uint8_t* bytes, std::size_t room,
                      std::uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    Exchange* exchange = find(self, stream);
    if (exchange == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const std::size_t size = exchange->unsent.copy(reinterpret_cast<char*>(bytes), room);
    exchange->unsent.remove_prefix(size);
    if (exchange->unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const std::uint8_t* name,
                    std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/,
                    void* self) {
    const std::string_view field = as_text(name, name_size), content = as_text(value, value_size);
    return with(self, frame->hd.stream_id, [&](Exchange& exchange) {
      Response& response = exchange.response;
      if (field == ":status") response.status = static_cast<int>(parse_unsigned(content).value_or(0));
      if (field == "retry-after") response.retry_after = parse_retry_after(content);
      if (field == "date") response.date = content;
      if (field == "content-encoding") exchange.gzipped = content == "gzip";
      exchange.head_size += name_size + value_size;
      if (field == "warning" && exchange.head_size <= max_head_size) response.warnings.emplace_back(content);
    });
  }

  static int frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    ++static_cast<Http2Session*>(self)->answers_;
    return with(self, frame->hd.stream_id, [&](Exchange& exchange) {
      exchange.has_headers = exchange.response.status >= 200;
      exchange.complete = exchange.has_headers && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    });
  }

  static int data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t stream, const std::uint8_t* bytes,
                  std::size_t size, void* self) {
    return with(self, stream, [&](Exchange& exchange) {
      exchange.response.body += as_text(bytes, size);
      exchange.watchdog.note_progress();
    });
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t stream, std::uint32_t code, void* self) {
    return with(self, stream, [&](Exchange& exchange) { exchange.closed = code; });
  }
};

Http2Session::Http2Session(std::shared_ptr<Connection> connection)
    : connection_(std::move(connection)), socket_(connection_->hand_over()), session_(nullptr, nghttp2_session_del) {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, Callbacks::leaving);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::header);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::frame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::closed);
  nghttp2_session* session = nullptr;
  const int failed = nghttp2_session_client_new(&session, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  if (failed != 0) throw std::bad_alloc();
  session_.reset(session);
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window}}};
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, window);
}

std::shared_ptr<Http2Session> Http2Session::start(std::shared_ptr<Connection> connection) {
  auto self = std::make_shared<Http2Session>(std::move(connection));
  self->tasks_.spawn(read_frames(self));
  self->tasks_.spawn(write_frames(self));
  return self;
}

bool Http2Session::has_room() const {
  const auto allowed = nghttp2_session_get_remote_settings(session_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return !is_closed() && !retired_ && nghttp2_session_check_request_allowed(session_.get()) != 0 &&
         exchanges_.size() < std::min(allowed, max_streams);
}

void Http2Session::probe() {
  if (in_doubt_ || is_closed()) return;
  in_doubt_ = true;
  socket_.watchdog().start(longest_silence);
  nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
  has_output_.notify();
}

void Http2Session::end_watches(Duration patience) {
  for (const auto& [stream, exchange] : exchanges_) {
    if (exchange->request.is_watch()) exchange->replace(patience);
  }
}

void Http2Session::retire(Duration patience) {
  retired_ = true;
  for (const auto& [stream, exchange] : exchanges_) exchange->replace(patience);
  close_if_retired();
}

void Http2Session::close_if_retired() {
  if (retired_ && is_unused()) close(replaced());
}

void Http2Session::close(Error why) {
  if (!failure_) failure_ = std::move(why);
  socket_.abort(*failure_);
  socket_.watchdog().stop();
  has_output_.notify();
  for (const auto& [stream, exchange] : exchanges_) exchange->moved.notify();
}

Task<> Http2Session::read_frames(std::shared_ptr<Http2Session> self) {
  nghttp2_session* session = self->session_.get();
  while (!self->failure_) {
    const auto bytes = co_await self->socket_.read();
    if (!bytes) co_return self->close(bytes.error());
    self->in_doubt_ = false;
    self->socket_.watchdog().stop();
    const auto used = nghttp2_session_mem_recv(session, as_bytes(*bytes), bytes->size());
    if (used < 0 || nghttp2_session_want_read(session) == 0)
      co_return self->close({self->socket_.peer() + ": closed the connection", Fault::network});
    if (nghttp2_session_want_write(session) != 0) self->has_output_.notify();
    // The requests take what has arrived before more is read, so it does not pile up.
    co_await runtime::yield();
    while (runtime::is_taking_breather()) co_await runtime::yield();
  }
}

Task<> Http2Session::write_frames(std::shared_ptr<Http2Session> self) {
  while (!self->failure_) {
    std::string frames;
    const std::uint8_t* piece = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(self->session_.get(), &piece)) > 0;)
      frames += as_text(piece, size);
    if (frames.empty()) {
      co_await self->has_output_.wait({});
    } else if (const auto sent = co_await self->socket_.write(std::move(frames)); !sent) {
      self->close(sent.error());
    }
  }
}

std::int32_t Http2Session::submit(const Url& endpoint, const Request& request) {
  const std::string authority = endpoint.authority(), path = endpoint.prefix + request.target;
  const std::string authorization = request.bearer_token.empty() ? "" : "Bearer " + request.bearer_token;
  const std::string length = request.body.empty() ? "" : std::to_string(request.body.size());
  std::vector<nghttp2_nv> headers;
  for (const auto& [name, value] : {std::pair<std::string_view, std::string_view>{":method", request.method},
                                    {":scheme", "https"},
                                    {":authority", authority},
                                    {":path", path},
                                    {"user-agent", user_agent},
                                    {"accept", request.accept},
                                    {"accept-encoding", request.gzip ? "gzip" : ""},
                                    {"authorization", authorization},
                                    {"content-type", request.content_type},
                                    {"content-length", length}}) {
    if (!value.empty())
      headers.push_back({as_bytes(name), as_bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  has_output_.notify();
  const nghttp2_data_provider body{.read_callback = Callbacks::body};
  return nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(),
                                request.body.empty() ? nullptr : &body, nullptr);
}

Task<Result<>> Http2Session::receive(Exchange& exchange, Stop stop) {
  const std::optional<Stream>& stream = exchange.request.stream;
  ResponseBody body(stream ? &*stream : nullptr);
  const auto feed = [&](std::string_view piece) { return stop.stop_requested() ? Result<>() : body.feed(piece); };
  std::string& arrived = exchange.response.body;
  exchange.watchdog.start(exchange.request.timeout);
  for (; !stop.stop_requested(); co_await exchange.moved.wait(stop)) {
    if (exchange.has_headers && !body.begun()) {
      body.begin(exchange.response.status, exchange.gzipped);
      if (body.streaming()) exchange.watchdog.start(stream->timeout, stream->patience);
    }
    while (!arrived.empty()) {
      if (auto fed = co_await feed_gently(std::exchange(arrived, {}), feed); !fed) co_return fed;
    }
    if (stop.stop_requested()) break;
    if (exchange.complete) {
      arrived = body.take();
      co_return Result<>();
    }
    if (exchange.failure) co_return fail(*exchange.failure);
    if (exchange.closed) co_return fail(socket_.peer() + ": the server reset the request", Fault::network);
    if (failure_) co_return fail(*failure_);
  }
  co_return fail("stopped", Fault::stopped);
}

Task<Outcome> Http2Session::exchange(Url endpoint, const Request& request, Stop stop) {
  const std::int32_t id = submit(endpoint, request);
  if (id < 0) co_return Outcome{fail(socket_.peer() + ": the connection takes no more requests", Fault::network)};
  const std::uint64_t answers_before = answers_;
  Exchange exchange(request, socket_.peer());
  exchanges_[id] = &exchange;
  const Result<> received = co_await receive(exchange, stop);
  exchanges_.erase(id);
  if (!exchange.closed) {
    nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
    has_output_.notify();
  }
  if (!received && exchange.failure && exchange.failure->fault == Fault::network) {
    probe();
    retired_ |= answers_ == answers_before;  // a balancer may have led to a server that answers pings and nothing else
  }
  const bool was_cut = is_closed() && answers_before > 0 && request.method == "GET";
  const bool repeatable =
      !received && !exchange.failure && !exchange.has_headers && (was_cut || exchange.closed == NGHTTP2_REFUSED_STREAM);
  close_if_retired();
  co_return Outcome{received.map([&] { return std::move(exchange.response); }), repeatable};
}

}  // namespace hubtether::net
