#include "http2.h"

#include <nghttp2/nghttp2.h>

#include "hubtether/core/text.h"
#include "hubtether/net/http_codec.h"
#include "hubtether/runtime/breather.h"

namespace hubtether::net {
namespace {

constexpr std::uint32_t max_streams = 100;  // what an API server allows by default
// Data is handed on as it is read, so a wide window costs no memory. The default would slow a long link down.
constexpr std::int32_t window = 16 << 20;
constexpr std::size_t max_error_size = std::size_t{64} << 10;
constexpr Duration wait_for_renewal = 100ms;

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

std::uint8_t* as_bytes(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

// nghttp2's callbacks only fill this in. Its own task hands the data on, so nothing is thrown through C.
struct Http2Session::Exchange {
  Response response;  // its body is what has yet to be handed on
  bool has_headers = false;
  std::optional<std::uint32_t> closed;  // with this error code
  Signal moved;
};

struct Http2Session::Callbacks {
  template <typename Note>
  static int with(void* self, std::int32_t stream, Note note) {
    const auto& exchanges = static_cast<Http2Session*>(self)->exchanges_;
    if (const auto found = exchanges.find(stream); found != exchanges.end()) {
      note(*found->second);
      found->second->moved.notify();
    }
    return 0;
  }

  static int header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const std::uint8_t* name,
                    std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/,
                    void* self) {
    const std::string_view field = as_text(name, name_size), content = as_text(value, value_size);
    return with(self, frame->hd.stream_id, [&](Exchange& exchange) {
      if (field == ":status") exchange.response.status = static_cast<int>(parse_unsigned(content).value_or(0));
      if (field == "retry-after") exchange.response.retry_after = parse_retry_after(content);
    });
  }

  static int frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    return with(self, frame->hd.stream_id,
                [](Exchange& exchange) { exchange.has_headers = exchange.response.status >= 200; });
  }

  static int data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t stream, const std::uint8_t* bytes,
                  std::size_t size, void* self) {
    return with(self, stream, [&](Exchange& exchange) { exchange.response.body += as_text(bytes, size); });
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t stream, std::uint32_t code, void* self) {
    return with(self, stream, [&](Exchange& exchange) { exchange.closed = code; });
  }
};

Http2Session::Http2Session(std::shared_ptr<Connection> connection)
    : connection_(std::move(connection)), socket_(connection_->hand_over()), session_(nullptr, nghttp2_session_del) {
  socket_.watchdog().stop();
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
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
  self->close_unless_used();
  return self;
}

bool Http2Session::has_room() const {
  const auto allowed = nghttp2_session_get_remote_settings(session_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return !is_closed() && nghttp2_session_check_request_allowed(session_.get()) != 0 &&
         exchanges_.size() < std::min(allowed, max_streams);
}

void Http2Session::close(Error why) {
  if (!failure_) failure_ = std::move(why);
  socket_.abort(*failure_);
  socket_.watchdog().stop();
  unused_.reset();
  has_output_.notify();
  for (const auto& [stream, exchange] : exchanges_) exchange->moved.notify();
}

void Http2Session::close_unless_used() {
  if (!exchanges_.empty() || failure_) return;
  unused_ = runtime::current().start_timer(wait_for_renewal, [this] { socket_.abort({"unused", Fault::replaced}); });
}

Task<> Http2Session::read_frames(std::shared_ptr<Http2Session> self) {
  nghttp2_session* session = self->session_.get();
  while (!self->failure_) {
    const auto bytes = co_await self->socket_.read();
    if (!bytes) co_return self->close(bytes.error());
    const auto used = nghttp2_session_mem_recv(session, as_bytes(*bytes), bytes->size());
    if (used < 0 || nghttp2_session_want_read(session) == 0)
      co_return self->close({self->socket_.peer() + ": the HTTP/2 session has ended", Fault::network});
    self->has_output_.notify();
    co_await runtime::yield();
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
  std::vector<nghttp2_nv> headers;
  for (const auto& [name, value] : {std::pair<std::string_view, std::string_view>{":method", request.method},
                                    {":scheme", "https"},
                                    {":authority", authority},
                                    {":path", path},
                                    {"user-agent", user_agent},
                                    {"accept", request.accept},
                                    {"authorization", authorization}}) {
    if (!value.empty())
      headers.push_back({as_bytes(name), as_bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  has_output_.notify();
  return nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), nullptr, nullptr);
}

Task<Result<>> Http2Session::receive(Exchange& exchange, const Stream& stream, Duration timeout, Stop stop) {
  // The server ends every watch at its timeout. If one does not end, the whole connection is dead.
  Watchdog watchdog([this](Error why) { socket_.abort(std::move(why)); });
  watchdog.start(timeout);
  for (bool streaming = false; !stop.stop_requested(); co_await exchange.moved.wait(stop)) {
    while (runtime::is_taking_breather()) co_await runtime::yield();
    if (stop.stop_requested()) break;
    std::string& body = exchange.response.body;
    if (!streaming && exchange.has_headers && exchange.response.status == 200) {
      streaming = true;
      watchdog.start(stream.timeout, stream.patience);
      if (stream.opened) stream.opened();
    }
    if (streaming && !body.empty()) {
      watchdog.note_progress();
      const runtime::LongStep step;
      const std::string piece = std::exchange(body, {});
      if (auto taken = stream.receive(piece); !taken) co_return taken;
    }
    if (body.size() > max_error_size) co_return fail("the server's error response is too large");
    if (exchange.closed == NGHTTP2_NO_ERROR && exchange.has_headers) co_return Result<>();
    if (exchange.closed) co_return fail(socket_.peer() + ": the server reset the watch", Fault::network);
    if (failure_) co_return fail(*failure_);
  }
  co_return fail("stopped", Fault::stopped);
}

Task<Result<Response>> Http2Session::exchange(Url endpoint, const Request& request, Duration timeout, Stop stop) {
  if (const auto valid = check_request(request); !valid) co_return fail(valid.error());
  const std::int32_t id = submit(endpoint, request);
  if (id < 0) co_return fail(socket_.peer() + ": the connection takes no more watches", Fault::network);
  Exchange exchange;
  exchanges_[id] = &exchange;
  unused_.reset();
  const Result<> received = co_await receive(exchange, *request.stream, timeout, stop);
  exchanges_.erase(id);
  if (!exchange.closed) nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  has_output_.notify();
  close_unless_used();
  co_return received.map([&] { return std::move(exchange.response); });
}

}  // namespace hubtether::net
