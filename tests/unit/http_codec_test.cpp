#include "hubtether/net/http_codec.h"

#include <gmock/gmock.h>

#include "hubtether/core/gzip.h"

namespace hubtether::net {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string chunked_head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

Url endpoint() { return parse_url("https://hub.test/prefix").value(); }

Result<> feed_in_pieces(ResponseReader& reader, std::string_view bytes, std::size_t size) {
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    if (auto fed = reader.feed(bytes.substr(at, size)); !fed) return fed;
  }
  return {};
}

std::string refusal_of(const std::string& bytes) {
  ResponseReader reader;
  const auto fed = feed_in_pieces(reader, bytes, 16'000);
  return fed ? "" : fed.error().message;
}

struct Recorder {
  std::vector<std::string> calls;
  Stream stream{.receive = [this](std::string_view piece) -> Result<> {
                  if (piece == "bad") return fail("refused");
                  calls.emplace_back(piece);
                  return {};
                },
                .opened = [this] { calls.emplace_back("opened"); }};
};

TEST(HttpRequests, CarryThePrefixTheTokenAndTheBody) {
  const Request request{
      .method = "PATCH", .target = "/api?a=b", .content_type = "x/y", .body = "{}", .bearer_token = "t"};
  const std::string bytes = encode_request(endpoint(), request).value();
  EXPECT_THAT(bytes, testing::StartsWith("PATCH /prefix/api?a=b HTTP/1.1\r\n"));
  for (const char* field : {"Host: hub.test", "Authorization: Bearer t", "Content-Type: x/y", "Content-Length: 2"}) {
    EXPECT_THAT(bytes, HasSubstr(std::string("\n") + field + "\r\n"));
  }
  EXPECT_THAT(bytes, testing::EndsWith("\r\n\r\n{}"));
  const std::string get = encode_request(endpoint(), {.target = "/api"}).value();
  EXPECT_THAT(get, testing::AllOf(Not(HasSubstr("Content-")), Not(HasSubstr("Authorization"))));
}

TEST(HttpRequests, AreRefusedIfTheyCouldAddAHeaderOrOverflowOne) {
  EXPECT_FALSE(encode_request(endpoint(), {.target = "/a\r\nX: y"}));
  EXPECT_EQ(encode_request(endpoint(), {.target = "/", .bearer_token = "t\nX:y"}).error().fault, Fault::credential);
  EXPECT_FALSE(encode_request(endpoint(), {.target = "/", .bearer_token = std::string(70'000, 't')}));
}

std::string gzipped_answer(const std::string& plain) {
  const std::string body = gzip(plain);
  return "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
         body;
}

TEST(HttpResponses, AreGunzippedHoweverTheyAreCut) {
  const std::string plain(std::size_t{64} << 10, 'x');
  for (const std::size_t size : {1, 7, 100'000}) {
    ResponseReader reader;
    ASSERT_TRUE(feed_in_pieces(reader, gzipped_answer(plain), size));
    EXPECT_EQ(reader.take().body, plain);
  }
}

TEST(HttpResponses, AreLargeOnlyOneAtATime) {
  const std::string large = "HTTP/1.1 200 OK\r\n\r\n" + std::string(std::size_t{5} << 20, 'x');
  {
    ResponseReader first;
    ASSERT_TRUE(feed_in_pieces(first, large, 16'000));
    EXPECT_THAT(refusal_of(large), HasSubstr("limit of 4 MiB"));
  }
  EXPECT_EQ(refusal_of(large), "");
}

TEST(HttpResponses, AreLimitedByTheirGunzippedSize) {
  EXPECT_THAT(refusal_of(gzipped_answer(std::string(max_message_size + 1, 'x'))), HasSubstr("limit of 16 MiB"));
}

TEST(HttpRequests, AskAProxyForATunnel) {
  EXPECT_EQ(encode_connect(parse_url("http://a:b@proxy.test").value(), {"::1", 6443}).value(),
            "CONNECT [::1]:6443 HTTP/1.1\r\nHost: [::1]:6443\r\nProxy-Authorization: Basic YTpi\r\n\r\n");
  ResponseReader reader;
  reader.expect_no_body();
  ASSERT_TRUE(reader.feed("HTTP/1.0 200 Connection established\r\n\r\n"));
  EXPECT_TRUE(reader.done());
}

TEST(HttpResponses, AreTheSameHoweverTheyAreCut) {
  for (const char* rest :
       {"Content-Length: 5\r\n\r\nlater", "Transfer-Encoding: chunked\r\n\r\n2\r\nla\r\n3\r\nter\r\n0\r\n\r\n"}) {
    const std::string bytes = std::string("HTTP/1.1 429 Too Many\r\nRetry-After: 99999\r\n") + rest;
    for (std::size_t size = 1; size <= bytes.size(); ++size) {
      ResponseReader reader;
      ASSERT_TRUE(feed_in_pieces(reader, bytes, size));
      ASSERT_TRUE(reader.done() && reader.leaves_connection_clean()) << size;
      const Response response = reader.take();
      EXPECT_EQ(std::tie(response.status, response.body, response.retry_after), std::tuple(429, "later", 1h));
    }
  }
}

TEST(HttpResponses, AStreamOpensAtItsHeadersAndHoldsNoPieceBack) {
  Recorder recorder;
  ResponseReader reader(&recorder.stream);
  ASSERT_TRUE(reader.feed(chunked_head));
  EXPECT_THAT(recorder.calls, ElementsAre("opened"));
  ASSERT_TRUE(reader.feed("3\r\none\r\n5\r\ntw"));
  EXPECT_THAT(recorder.calls, ElementsAre("opened", "one", "tw"));
  EXPECT_EQ(reader.feed("bad").error().message, "refused");
}

TEST(HttpResponses, AStreamOpensBeforeAPieceThatCameWithItsHeaders) {
  Recorder recorder;
  ResponseReader reader(&recorder.stream);
  ASSERT_TRUE(reader.feed(chunked_head + "3\r\none\r\n"));
  EXPECT_THAT(recorder.calls, ElementsAre("opened", "one"));
}

TEST(HttpResponses, AnErrorIsNotStreamed) {
  Recorder recorder;
  ResponseReader reader(&recorder.stream);
  ASSERT_TRUE(reader.feed("HTTP/1.1 410 Gone\r\nContent-Length: 3\r\n\r\nold"));
  EXPECT_EQ(reader.take().body, "old");
  EXPECT_THAT(recorder.calls, ElementsAre());
}

TEST(HttpResponses, TheEndOfTheConnectionCompletesOnlyABodyWithoutALength) {
  const auto completed = [](const std::string& bytes) {
    ResponseReader reader;
    EXPECT_TRUE(reader.feed(bytes));
    reader.feed_end();
    return reader.done();
  };
  EXPECT_TRUE(completed("HTTP/1.1 200 OK\r\n\r\nall"));
  EXPECT_FALSE(completed("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart"));
  EXPECT_FALSE(completed(chunked_head + "4\r\npart\r\n"));
  EXPECT_FALSE(completed("HTTP/1.1 200"));
  EXPECT_FALSE(completed(""));
}

TEST(HttpResponses, SurplusBytesSpoilTheConnection) {
  ResponseReader reader;
  ASSERT_TRUE(reader.feed("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nab"));
  EXPECT_FALSE(reader.leaves_connection_clean());
}

TEST(HttpResponses, AreBounded) {
  const std::string long_field = "X: " + std::string(70'000, 'x') + "\r\n\r\n";
  EXPECT_THAT(refusal_of("HTTP/1.1 200 OK\r\n" + long_field), HasSubstr("too long"));
  EXPECT_THAT(refusal_of(chunked_head + "0\r\n" + long_field), HasSubstr("too long"));
  EXPECT_THAT(refusal_of("HTTP/1.1 200 OK\r\n\r\n" + std::string(max_message_size + 1, 'x')), HasSubstr("16 MiB"));
  EXPECT_THAT(refusal_of("SSH-2.0-OpenSSH\r\n\r\n"), HasSubstr("not HTTP"));
}

}  // namespace
}  // namespace hubtether::net
