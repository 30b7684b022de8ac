#include "hubtether/runtime/side_thread.h"

#include <semaphore.h>

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <thread>

#include "hubtether/runtime/runtime.h"

namespace hubtether::runtime {
namespace {

thread_local int side_threads = 0;

}  // namespace

struct SideThread::State {
  State() { sem_init(&answered, 0, 0); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { sem_destroy(&answered); }

  boost::asio::io_context& loop = runtime::loop();
  sem_t answered{};  // a condition variable would need a newer libstdc++ than RHEL 9 has
  std::atomic<bool> abandoned = false;
  bool ended = false;
  std::thread thread;
};

bool SideThread::exists() { return side_threads > 0; }

SideThread::SideThread(std::function<void(SideThread&)> work, std::function<void()> ended)
    : state_(std::make_shared<State>()) {
  state_->thread = std::thread([this, work = std::move(work), ended = std::move(ended)] {
    std::exception_ptr bug;
    try {
      work(*this);
    } catch (...) {
      bug = std::current_exception();
    }
    boost::asio::post(state_->loop, [state = state_, bug, ended] {
      if (state->abandoned) return;
      if (bug) std::rethrow_exception(bug);
      state->ended = true;
      ended();
    });
  });
  ++side_threads;
}

SideThread::~SideThread() {
  state_->abandoned = true;
  sem_post(&state_->answered);
  state_->thread.join();
  --side_threads;
}

bool SideThread::has_ended() const { return state_->ended; }

void SideThread::check_wanted() const {
  if (state_->abandoned) throw Abandoned();
}

void SideThread::ask_loop(const std::function<void()>& question) {
  check_wanted();
  std::exception_ptr thrown;
  boost::asio::post(state_->loop, [state = state_, &question, &thrown] {
    if (state->abandoned) return;
    try {
      question();
    } catch (...) {
      thrown = std::current_exception();
    }
    sem_post(&state->answered);
  });
  while (sem_wait(&state_->answered) != 0) continue;  // a signal
  check_wanted();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace hubtether::runtime
