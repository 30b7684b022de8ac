#include "hubtether/runtime/task.h"

namespace hubtether {
namespace {

struct Pool {
  std::size_t next = 0, count = 0, running = 0;
  std::function<Task<>(std::size_t)> work;
  Signal done;

  Task<> drain() {
    while (next < count) co_await work(next++);
    --running;
    done.notify();
  }
};

}  // namespace

Task<> in_parallel(std::size_t count, std::size_t width, std::function<Task<>(std::size_t)> work) {
  Pool pool{.count = count, .running = std::min(count, width), .work = std::move(work)};
  Scope scope;
  for (std::size_t lane = 0; lane < pool.running; ++lane) scope.spawn(pool.drain());
  while (pool.running > 0) co_await pool.done.wait({});
  co_await scope.close();
}

}  // namespace hubtether
