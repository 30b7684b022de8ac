#include "hubtether/net/resolver.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <thread>

#include "hubtether/core/file.h"
#include "hubtether/core/url.h"
#include "hubtether/runtime/posix.h"

namespace hubtether::net {

Result<std::vector<std::string>> system_lookup(const std::string& host) {
  boost::asio::io_context unused;  // the event loop belongs to another thread
  boost::system::error_code error;
  const auto entries = boost::asio::ip::tcp::resolver(unused).resolve(host, "", error);
  if (error) return fail(error.message());
  std::vector<std::string> addresses;
  for (const auto& entry : entries) addresses.push_back(entry.endpoint().address().to_string());
  return addresses;
}

// The thread closes its end of a pipe when it is done, so it never touches the event loop.
struct Resolver::Pending {
  Descriptor finished;
  Result<std::vector<std::string>> result;
  std::atomic<bool> done = false;
};

Task<Result<std::vector<std::string>>> Resolver::resolve(std::string host, Duration timeout, Stop stop) {
  if (is_ip_address(host)) co_return std::vector{host};
  const auto cannot = [&](const std::string& why) {
    return fail("cannot resolve " + host + ": " + why, Fault::network);
  };

  std::shared_ptr<Pending> pending = pending_[host];
  if (!pending) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) co_return cannot(system_error_text());
    Descriptor held(ends[1]);
    pending.reset(new Pending{Descriptor(ends[0])});  // NOLINT(modernize-make-shared): an aggregate
    try {
      std::thread([pending, lookup = lookup_, host, held = std::move(held)] {
        pending->result = lookup(host);
        pending->done = true;
      }).detach();
    } catch (const std::system_error& error) {
      co_return cannot(error.what());
    }
    pending_[host] = pending;
  }
  if (const int copy = fcntl(pending->finished.get(), F_DUPFD_CLOEXEC, 0); copy >= 0) {
    co_await runtime::read_to_end(copy, 0, timeout, stop);
  }
  if (!pending->done) co_return cannot("no answer within " + format_duration(timeout));
  if (pending_[host] == pending) pending_.erase(host);
  if (!pending->result) co_return cannot(pending->result.error().message);
  co_return pending->result;
}

}  // namespace hubtether::net
