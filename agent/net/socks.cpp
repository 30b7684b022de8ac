#include "hubtether/net/socks.h"

#include <array>
#include <boost/asio/ip/address.hpp>

namespace hubtether::net {
namespace {

constexpr char socks_version = 5, login_version = 1, connect_command = 1;
constexpr char no_login = 0, password_login = 2;
constexpr char ipv4_address = 1, host_name = 3, ipv6_address = 4;
constexpr std::size_t max_counted = 255;

tl::unexpected<Error> socks_failure(std::string what) { return fail(std::move(what), Fault::network); }
tl::unexpected<Error> not_socks() { return socks_failure("the proxy does not speak SOCKS5"); }

std::string counted(const std::string& text) { return static_cast<char>(text.size()) + text; }

std::string socks_address(const std::string& host) {
  if (!is_ip_address(host)) return host_name + counted(host);
  const auto raw = [](const auto& bytes) { return std::string(bytes.begin(), bytes.end()); };
  const auto address = boost::asio::ip::make_address(host);
  return address.is_v4() ? ipv4_address + raw(address.to_v4().to_bytes())
                         : ipv6_address + raw(address.to_v6().to_bytes());
}

std::string refusal_text(unsigned char code) {
  constexpr std::array reasons{"it failed",
                               "its rules do not allow it",
                               "the network is unreachable",
                               "the host is unreachable",
                               "the connection was refused",
                               "the connection timed out",
                               "it does not support CONNECT",
                               "it does not support this kind of address"};
  return code <= reasons.size() ? reasons.at(code - 1) : "code " + std::to_string(code);
}

}  // namespace

std::string SocksHandshake::greeting() const {
  return socks_version + counted(userinfo_.empty() ? std::string{no_login} : std::string{no_login, password_login});
}

Result<std::string> SocksHandshake::feed(std::string_view bytes) {
  received_ += bytes;
  if (received_.size() < 2) return "";
  if (awaited_ == Answer::tunnel) return read_tunnel_answer();
  const std::string answer = std::exchange(received_, "");
  if (answer.size() > 2) return not_socks();
  if (awaited_ == Answer::login) {
    return answer[1] == 0 ? ask_for_tunnel() : socks_failure("the proxy refused the user or the password");
  }
  if (answer[0] != socks_version) return not_socks();
  if (answer[1] == no_login) return ask_for_tunnel();
  if (userinfo_.empty()) return socks_failure("the proxy wants a login; put user:password@ in its URL");
  return answer[1] == password_login ? log_in() : socks_failure("the proxy takes no login by password");
}

Result<std::string> SocksHandshake::log_in() {
  const auto colon = userinfo_.find(':');
  const std::string user = userinfo_.substr(0, colon), password = userinfo_.substr(colon + 1);
  if (user.size() > max_counted || password.size() > max_counted) {
    return socks_failure("SOCKS5 takes a user and a password of at most 255 bytes each");
  }
  awaited_ = Answer::login;
  return login_version + counted(user) + counted(password);
}

Result<std::string> SocksHandshake::ask_for_tunnel() {
  if (server_.host.size() > max_counted) return socks_failure("SOCKS5 takes a host name of at most 255 bytes");
  awaited_ = Answer::tunnel;
  const std::string port{static_cast<char>(server_.port >> 8), static_cast<char>(server_.port & 0xFF)};
  return std::string{socks_version, connect_command, 0} + socks_address(server_.host) + port;
}

// The answer ends with the proxy's own address, which is of no use here but must be read to its end.
Result<std::string> SocksHandshake::read_tunnel_answer() {
  constexpr std::size_t head_size = 4, port_size = 2;
  if (received_[0] != socks_version) return not_socks();
  if (received_[1] != 0) return socks_failure("the proxy made no tunnel: " + refusal_text(received_[1]));
  if (received_.size() <= head_size) return "";
  const char type = received_[head_size - 1];
  if (type != ipv4_address && type != ipv6_address && type != host_name) return not_socks();
  const std::size_t name_size = 1 + static_cast<unsigned char>(received_[head_size]);
  const std::size_t size = head_size + (type == host_name ? name_size : type == ipv4_address ? 4 : 16) + port_size;
  if (received_.size() > size) return not_socks();  // in TLS the client speaks first
  if (received_.size() == size) awaited_ = Answer::none;
  return "";
}

}  // namespace hubtether::net
