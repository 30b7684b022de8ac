#include "http1.h"

namespace hubtether::net {
namespace {

constexpr int late_answer_timeouts = 4;  // how long a poll's connection waits for an answer that is no longer wanted

struct Poll {
  const Request* request;  // null once its caller has given up
  bool streaming = false;
  std::optional<Outcome> outcome;
  Signal ended;
};

Task<> read_answer(std::shared_ptr<Poll> poll, std::shared_ptr<Pool> pool, Pool::Slot slot, std::string bytes,
                   std::optional<Stream> stream, Duration timeout) {
  if (stream) {
    stream->opened = [&poll] {
      poll->streaming = true;
      if (poll->request != nullptr && poll->request->stream->opened) poll->request->stream->opened();
    };
    stream->receive = [&poll](std::string_view piece) {
      return poll->request != nullptr ? poll->request->stream->receive(piece) : Result<>();
    };
  }
  poll->outcome = co_await exchange_alone(*pool, slot, std::move(bytes), stream ? &*stream : nullptr, timeout, {});
  poll->ended.notify();
}

}  // namespace

Task<Outcome> exchange_alone(Pool& pool, Pool::Slot slot, std::string bytes, const Stream* stream, Duration timeout,
                             Stop stop) {
  Connection& connection = *slot->connection;
  const bool was_used = connection.was_used();
  Outcome outcome{co_await connection.exchange(std::move(bytes), stream, timeout, stop)};
  // The server may have closed an idle connection just as it was taken.
  const bool was_stale = was_used && !connection.aborted();
  outcome.repeatable = !outcome.response && slot->repeatable() && (was_stale || connection.was_overtaken());
  if (was_stale && !outcome.response) pool.close_idle();
  pool.give_back(slot);
  co_return outcome;
}

Task<Outcome> poll_alone(std::shared_ptr<Pool> pool, Pool::Slot slot, std::string bytes, const Request& request,
                         Scope& tasks, Stop stop) {
  const auto poll = std::make_shared<Poll>(Poll{&request});
  const std::string server = slot->connection->hop().server.str();
  tasks.spawn(read_answer(poll, pool, slot, std::move(bytes), request.stream, request.timeout * late_answer_timeouts));
  co_await poll->ended.wait(stop, request.timeout);
  if (poll->streaming && !poll->outcome) co_await poll->ended.wait(stop);
  poll->request = nullptr;
  if (stop.stop_requested()) co_return Outcome{fail("stopped", Fault::stopped)};
  if (!poll->outcome) co_return Outcome{fail(server, timed_out())};
  co_return std::move(*poll->outcome);
}

}  // namespace hubtether::net
