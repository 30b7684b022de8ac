#include <gmock/gmock.h>

#include "hubtether/net/socks.h"

namespace hubtether::net {
namespace {

using namespace std::string_literals;

TEST(ProxyUrls, HaveGosSchemesAndPorts) {
  EXPECT_EQ(parse_proxy_url("https://p.test").value().server.port, 443);
  EXPECT_EQ(parse_proxy_url("socks5://p.test").value().server.port, 1080);
  EXPECT_EQ(parse_proxy_url("SOCKS5H://p.test:80").value().str(), "socks5://p.test:80");
  EXPECT_THAT(parse_proxy_url("socks4://p.test").error().message, testing::HasSubstr("socks5://"));
  EXPECT_FALSE(parse_url("socks5://p.test"));
}

TEST(ProxyUrls, ReadBackWithTheirLogin) {
  for (const auto& [given, written] :
       {std::pair("http://p.test:3128", "http://p.test:3128"), std::pair("http://me@p.test", "http://me:@p.test"),
        std::pair("https://a%5Cb:1:@%2F%@p.test", "https://a%5Cb:1%3A%40%2F%25@p.test")}) {
    const Url url = parse_proxy_url(given).value();
    EXPECT_EQ(url.str_with_login(), written);
    EXPECT_EQ(parse_proxy_url(written).value(), url);
  }
}

// All that the client sends, or its error, when the proxy's answers arrive in pieces of this size.
std::string socks_dialogue(const std::string& proxy, const HostPort& server, const std::vector<std::string>& answers,
                           std::size_t piece = 1024) {
  SocksHandshake handshake(parse_proxy_url(proxy).value(), server);
  std::string sent = handshake.greeting();
  for (const std::string& answer : answers) {
    for (std::size_t at = 0; at < answer.size(); at += piece) {
      if (handshake.done()) return "done too early";
      const auto next = handshake.feed(answer.substr(at, piece));
      if (!next) return next.error().message;
      sent += *next;
    }
  }
  return handshake.done() ? sent : "not done";
}

TEST(Socks, LogsInAndNamesTheServerHoweverTheAnswersAreCut) {
  for (const std::string& bound : {"\1"s + std::string(4, 'a'), "\4"s + std::string(16, 'a'), "\3\2ab"s, "\3\0"s}) {
    for (const std::size_t piece : {1, 2, 3, 1024}) {
      EXPECT_EQ(socks_dialogue("socks5://me:p:w@p.test", {"hub", 6443}, {"\5\2"s, "\1\0"s, "\5\0\0"s + bound + "\0\0"s},
                               piece),
                "\5\2\0\2"s + "\1\2me\3p:w"s + "\5\1\0\3\3hub\x19\x2B"s);
    }
  }
}

TEST(Socks, SendsAnAddressAsBytesAndALoginOnlyWhenAsked) {
  const std::vector answers{"\5\0"s, "\5\0\0\1"s + std::string(6, '\0')};
  EXPECT_EQ(socks_dialogue("socks5://p.test", {"127.0.0.1", 443}, answers), "\5\1\0\5\1\0\1\x7F\0\0\1\1\xBB"s);
  EXPECT_EQ(socks_dialogue("socks5://me:pw@p.test", {"::1", 443}, answers),
            "\5\2\0\2\5\1\0\4"s + std::string(15, '\0') + "\1\1\xBB"s);
}

TEST(Socks, SaysWhyThereIsNoTunnel) {
  const auto expect = [](const std::string& login, const std::vector<std::string>& answers, const char* error) {
    EXPECT_THAT(socks_dialogue("socks5://" + login + "p.test", {"hub", 6443}, answers), testing::HasSubstr(error));
  };
  expect("", {"HTTP/1.1 400 Bad Request\r\n"}, "does not speak SOCKS5");
  expect("", {"\5\xFF"}, "wants a login");
  expect("", {"\5\2"}, "wants a login");
  expect("me:pw@", {"\5\xFF"}, "no login by password");
  expect("me:pw@", {"\5\2", "\1\1"}, "refused the user or the password");
  expect("me:" + std::string(256, 'x') + "@", {"\5\2"}, "at most 255 bytes");
  expect("", {"\5\0"s, "\5\5"}, "the connection was refused");
  expect("", {"\5\0"s, "\5\xC8"}, "code 200");
  expect("", {"\5\0"s, "\5\0\0\7\0"s}, "does not speak SOCKS5");
  expect("", {"\5\0"s, "\5\0\0\1"s + std::string(7, 'a')}, "does not speak SOCKS5");
  EXPECT_THAT(socks_dialogue("socks5://p.test", {std::string(256, 'h'), 1}, {"\5\0"s}),
              testing::HasSubstr("at most 255 bytes"));
}

}  // namespace
}  // namespace hubtether::net
