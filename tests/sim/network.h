// How an agent reaches the world: timers, requests and watches, over links that fail, in a process that may stall.
#pragma once

#include <memory>

#include "world.h"

namespace hubtether::sim {

using ServerId = std::size_t;  // a HubId, or this:
inline constexpr ServerId worker_server = 2;

struct Link {
  MonoTime cut_until, slow_until;
  bool refuses = false;  // while cut; otherwise it hangs
};

struct Host {
  std::array<Link, 3> links;  // by ServerId
  MonoTime paused_until;
};

// The timers and requests of one object. Closing or destroying it calls them off, but recalls no request that has left.
class Tasks {
 public:
  Tasks(World& given_world, Host& host) : world(given_world), host_(host) {}
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;

  void close() { open_.reset(); }

  MonoTime now() const { return world.timeline.now(); }
  const Link& link(ServerId server) const { return host_.links.at(server); }

  // One way. A hub can be slow enough for a read to time out. The worker cannot: see "Limits" in docs/simulator.md.
  Duration latency(ServerId server) {
    const Duration slowest = server == worker_server ? 900ms : 2s;
    return world.random.between(200us, now() < link(server).slow_until ? slowest : 20ms);
  }

  template <typename Action>
  void at(MonoTime when, Action action) {
    world.timeline.at(when, [this, open = std::weak_ptr(open_), action = std::move(action)] {
      if (open.expired()) return;
      if (now() >= host_.paused_until) return action();
      at(host_.paused_until + world.random.between(0s, 1ms), action);  // what is overdue runs in any order
    });
  }
  template <typename Action>
  void after(Duration delay, Action action) {
    at(now() + delay, std::move(action));
  }

  // `serve` runs on the server, even if the sender is gone by then. `done` gets its answer, or nothing.
  template <typename Serve, typename Done>
  void request(ServerId server, Duration timeout, const Serve& serve, const Done& done) {
    const MonoTime deadline = now() + timeout;
    auto arrive = [=, this, open = std::weak_ptr(open_), &route = link(server), &timeline = world.timeline] {
      const auto answer = timeline.now() < route.cut_until ? std::nullopt : std::optional(serve());
      if (open.expired()) return;
      const MonoTime back = now() + latency(server);
      at(std::min(back, deadline), [=, this, &route] {
        if (answer && back <= deadline && now() >= route.cut_until) return done(answer);
        at(route.refuses ? now() : deadline, [done] { done(decltype(answer)()); });
      });
    };
    world.timeline.after(latency(server), std::move(arrive));
  }

  World& world;

 private:
  Host& host_;
  std::shared_ptr<bool> open_ = std::make_shared<bool>();
};

// Stands for kube::watch: a list in two pages, then every change in order, and a new list after any interruption.
template <typename T>
class Watch final : public Subscriber {
 public:
  using List = std::vector<Version<T>>;  // with an entry for each absent object too
  struct Handler {
    std::function<void()> list_started = [] {};
    std::function<void(const Version<T>&)> listed = [](const Version<T>&) {};
    std::function<void(const List&)> list_finished;
    std::function<void(const Version<T>&)> changed;
    std::function<void(bool routine)> interrupted;
  };

  Watch(Tasks& tasks, ServerId server, Collection<T>& collection, Handler handler)
      : tasks_(tasks), server_(server), collection_(collection), handler_(std::move(handler)) {
    collection_.subscribers.push_back(this);
    tasks_.after(0s, [this] { list(); });
  }
  ~Watch() override { std::erase(collection_.subscribers, this); }

  // The client has replaced its connections.
  void reset() {
    if (streaming_) interrupt(true);
  }

 private:
  static constexpr Duration page_timeout = 5s;

  void list() {
    handler_.list_started();
    const auto first_page = [&source = collection_] { return std::pair(source.latest(), source.history().size()); };
    tasks_.request(server_, page_timeout, first_page, [this](const auto& snapshot) {
      if (!snapshot) return interrupt(false);
      std::tie(list_, next_) = *snapshot;
      show(0, list_.size() / 2);
      tasks_.request(
          server_, page_timeout, [] { return true; },
          [this](const auto& second_page) { second_page ? finish_list() : interrupt(false); });
    });
  }

  void show(std::size_t from, std::size_t to) {
    for (std::size_t key = from; key < to; ++key) {
      if (list_[key].exists) handler_.listed(list_[key]);
    }
  }

  void finish_list() {
    show(list_.size() / 2, list_.size());
    streaming_ = true;
    failures_ = 0;
    handler_.list_finished(list_);
    grew();
  }

  void interrupt(bool routine) {
    streaming_ = in_transit_ = false;
    ++stream_;
    handler_.interrupted(routine);
    tasks_.after(tasks_.world.random.between(0s, 500ms * std::min(++failures_, 10)), [this] { list(); });
  }

  void grew() override {
    if (!streaming_ || in_transit_ || next_ == collection_.history().size()) return;
    in_transit_ = true;
    const MonoTime leaves = std::max({tasks_.now(), collection_.held_back_until(), tasks_.link(server_).cut_until});
    tasks_.at(leaves + tasks_.latency(server_) / 4, [this, stream = stream_] {
      if (stream != stream_) return;
      in_transit_ = false;
      handler_.changed(collection_.history()[next_++]);
      grew();
    });
  }

  void compacted() override {
    tasks_.after(0s, [this] { reset(); });
  }

  Tasks& tasks_;
  ServerId server_;
  Collection<T>& collection_;
  Handler handler_;
  List list_;
  std::size_t next_ = 0;  // in the collection's history
  int stream_ = 0, failures_ = 0;
  bool streaming_ = false, in_transit_ = false;
};

}  // namespace hubtether::sim
