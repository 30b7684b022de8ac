#include "hubtether/runtime/posix.h"

#include <array>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <csignal>

namespace hubtether::runtime {

namespace asio = boost::asio;

const auto no_throw = asio::as_tuple(asio::use_awaitable);

Task<> watch_signals(std::function<void(int)> handler, Stop stop) {
  asio::signal_set signals(loop(), SIGTERM, SIGINT, SIGHUP);
  const std::stop_callback wake(stop, [&] { signals.cancel(); });
  while (!stop.stop_requested()) {
    const auto [error, number] = co_await signals.async_wait(no_throw);
    if (!error) handler(number);
  }
}

Task<std::optional<std::string>> read_to_end(int descriptor, std::size_t limit, Duration timeout, Stop stop) {
  const auto pipe = std::make_shared<asio::posix::stream_descriptor>(loop(), descriptor);
  asio::steady_timer deadline(loop(), timeout);
  deadline.async_wait([pipe](const boost::system::error_code&) { pipe->close(); });
  const std::stop_callback wake(stop, [&] { deadline.cancel(); });
  std::string content;
  std::array<char, 4096> buffer{};
  while (content.size() <= limit) {
    const auto [error, count] = co_await pipe->async_read_some(asio::buffer(buffer), no_throw);
    if (error == asio::error::eof) co_return content;
    if (error) break;
    content.append(buffer.data(), count);
  }
  co_return std::nullopt;
}

}  // namespace hubtether::runtime
