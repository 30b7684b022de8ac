#include "hubtether/runtime/breather.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

namespace hubtether::runtime {
namespace {

constexpr Duration long_step = 10ms;
constexpr int breather_turns = 16;  // enough to accept a connection, read its request and answer

thread_local int turns_left = 0;

void count_turn() {
  if (--turns_left > 0) boost::asio::post(loop(), [] { count_turn(); });
}

}  // namespace

LongStep::~LongStep() {
  if (now() - began_ < long_step) return;
  if (turns_left == 0) boost::asio::post(loop(), [] { count_turn(); });
  turns_left = breather_turns;
}

bool is_taking_breather() { return turns_left > 0; }

Task<> take_long_step(std::function<void()> step) {
  while (is_taking_breather()) co_await yield();
  const LongStep timed;
  step();
}

}  // namespace hubtether::runtime
