#include "hubtether/net/http_codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include "hubtether/core/text.h"
#include "response_body.h"

namespace hubtether::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr unsigned http_1_1 = 11;
constexpr std::size_t max_field_size = 65'000;  // Beast throws at a header of 64 KiB
constexpr unsigned long long longest_retry_after = 3600;

using Message = http::request<http::span_body<const char>>;
using Fields = std::initializer_list<std::pair<http::field, std::string>>;

// Empty fields are left out. The result is one string, so that a small request is one TLS record and one packet.
Result<std::string> encode(Message message, Fields fields) {
  for (const auto& [name, value] : fields) {
    if (value.size() > max_field_size) return fail(std::string(to_string(name)) + " is too long for an HTTP header");
    if (!value.empty()) message.set(name, value);
  }
  std::ostringstream bytes;
  bytes << message;
  return std::move(bytes).str();
}

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

// A Beast body that stores nothing, and hands each piece to a function.
struct PiecewiseBody {
  using value_type = std::function<void(std::string_view)>;

  struct reader {
    template <typename Header>
    reader(Header& /*header*/, value_type& body) : receive(body) {}

    void init(const boost::optional<std::uint64_t>& /*length*/, error_code& error) { error = {}; }
    void finish(error_code& error) { error = {}; }
    std::size_t put(asio::const_buffer piece, error_code& error) {
      error = {};
      receive({static_cast<const char*>(piece.data()), piece.size()});
      return piece.size();
    }

    value_type& receive;
  };
};

}  // namespace

Result<> check_request(const Request& request) {
  if (!is_visible_ascii(request.target)) return fail("the request's path is not encoded");
  if (!is_visible_ascii(request.bearer_token)) {
    return fail("the token holds a space, a line break or a non-ASCII character", Fault::credential);
  }
  return {};
}

Result<std::string> encode_request(const Url& endpoint, const Request& request) {
  if (const auto valid = check_request(request); !valid) return fail(valid.error());
  Message message(http::string_to_verb(request.method), endpoint.prefix + request.target, http_1_1);
  message.body() = {request.body.data(), request.body.size()};
  message.prepare_payload();
  return encode(std::move(message),
                {{http::field::host, endpoint.authority()},
                 {http::field::user_agent, user_agent},
                 {http::field::accept, request.accept},
                 {http::field::accept_encoding, request.gzip ? "gzip" : ""},
                 {http::field::authorization, request.bearer_token.empty() ? "" : "Bearer " + request.bearer_token},
                 {http::field::content_type, request.content_type}});
}

Result<std::string> encode_connect(const Url& proxy, const HostPort& server) {
  return encode(
      Message(http::verb::connect, server.str(), http_1_1),
      {{http::field::host, server.str()},
       {http::field::proxy_authorization, proxy.userinfo.empty() ? "" : "Basic " + base64_encode(proxy.userinfo)}});
}

std::optional<Duration> parse_retry_after(std::string_view header) {
  const auto seconds = parse_unsigned(header);
  return seconds ? std::optional(std::chrono::seconds(std::min(*seconds, longest_retry_after))) : std::nullopt;
}

struct ResponseReader::State {
  explicit State(const Stream* stream) : body(stream) {
    parser.header_limit(max_head_size);
    parser.body_limit(std::numeric_limits<std::uint64_t>::max());
    parser.get().body() = [this](std::string_view piece) { accepted = body.feed(piece); };
  }

  // Parses the headers, or one piece of the body, and returns how many bytes that took: none if it needs more.
  Result<std::size_t> step(std::string_view bytes) {
    error_code error;
    // Beast does not limit the trailers of a chunked body, so it never sees more than the limit at once.
    const std::size_t used = parser.put(asio::buffer(bytes, max_head_size), error);
    if (!accepted) return fail(accepted.error());
    if (error == http::error::header_limit ||
        (error == http::error::need_more && bytes.size() - used > max_head_size)) {
      return fail("the answer has a header that is too long", Fault::network);
    }
    if (error && error != http::error::need_more) {
      return fail("the answer is not HTTP: " + error.message(), Fault::network);
    }
    if (!body.begun() && parser.is_header_done()) {
      body.begin(static_cast<int>(parser.get().result_int()),
                 boost::beast::iequals(parser.get()[http::field::content_encoding], "gzip"));
    }
    return used;
  }

  http::response_parser<PiecewiseBody> parser;
  ResponseBody body;
  Result<> accepted;  // the outcome of the latest piece
  std::string unparsed;
};

ResponseReader::ResponseReader(const Stream* stream) : state_(std::make_unique<State>(stream)) {}
ResponseReader::~ResponseReader() = default;

void ResponseReader::expect_no_body() { state_->parser.skip(true); }

Result<> ResponseReader::feed(std::string_view bytes) {
  if (!state_->unparsed.empty()) bytes = state_->unparsed.append(bytes);
  while (!bytes.empty() && !done()) {
    const auto used = state_->step(bytes);
    if (!used) return fail(used.error());
    if (*used == 0) break;
    bytes.remove_prefix(*used);
  }
  state_->unparsed = std::string(bytes);
  return {};
}

void ResponseReader::feed_end() {
  error_code cut_short;  // done() stays false
  if (state_->parser.is_header_done()) state_->parser.put_eof(cut_short);
}

bool ResponseReader::streaming() const { return state_->body.streaming(); }
bool ResponseReader::done() const { return state_->parser.is_done(); }
bool ResponseReader::leaves_connection_clean() const { return state_->parser.keep_alive() && state_->unparsed.empty(); }

Response ResponseReader::take() {
  const auto& message = state_->parser.get();
  Response response{.status = static_cast<int>(message.result_int()), .body = state_->body.take()};
  response.retry_after = parse_retry_after(message[http::field::retry_after]);
  response.date = message[http::field::date];
  for (auto [header, end] = message.equal_range(http::field::warning); header != end; ++header) {
    response.warnings.emplace_back(header->value());
  }
  return response;
}

}  // namespace hubtether::net
