#include "hubtether/kube/watcher.h"

#include <fmt/core.h>

namespace hubtether::kube {
namespace {

constexpr Duration longest_retry = 5s;
constexpr int max_useless_watches = 3;

class Watcher {
 public:
  Watcher(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop)
      : client_(client),
        query_(std::move(query)),
        handler_(handler),
        first_retry_(first_retry),
        stop_(std::move(stop)) {}

  Task<> run() {
    for (State state = State::discovering; !stopped();) state = co_await step(state);
  }

 private:
  // discovering -> listing -> watching <-> resuming. Each can lead to backing_off, which leads to discovering.
  enum class State { discovering, listing, watching, resuming, backing_off };

  Task<State> step(State state) {
    switch (state) {
      case State::discovering:
        return discover();
      case State::listing:
        return list_all();
      case State::watching:
        return watch_once();
      case State::resuming:
        return wait_to_resume();
      case State::backing_off:
        break;
    }
    return back_off();
  }

  Task<State> discover() {
    attempt_started_ = runtime::now();
    resets_ = client_.resets();
    const Client::Lookup lookup{.any_spelling = query_.any_spelling};
    auto resource = co_await client_.discover(query_.api_version, query_.kind, stop_, lookup);
    if (!resource) co_return interrupt(resource.error());
    resource_ = std::move(*resource);
    co_return State::listing;
  }

  Task<State> list_all() {
    handler_.list_started(resource_);
    const auto take = [this](Json object) {
      if (!stopped()) handler_.listed(std::move(object));
      return Result<>();
    };
    const ListOptions whole_objects;
    auto version = co_await list(client_, resource_, query_, take, stop_, whole_objects);
    if (!version) co_return interrupt(fail("listing " + resource_.plural, version.error()).value());
    if (!may_go_on()) co_return interrupt(replaced());
    version_ = std::move(*version);
    useless_watches_ = 0;
    handler_.list_finished(version_);
    co_return State::watching;
  }

  Task<State> watch_once() {
    const MonoTime started = runtime::now();
    const std::string from = version_;
    const Result<> ended = co_await stream_events();
    if (!may_go_on()) co_return interrupt(replaced());

    const bool useful = version_ != from || runtime::now() - started > shortest_useful_watch;
    useless_watches_ = useful ? 0 : useless_watches_ + 1;
    // A broken stream is resumed. A server that cannot be reached at all may come back with other data.
    const bool resumable = ended || ended.error().status == 429 || ended.error().fault == Fault::replaced ||
                           (ended.error().fault == Fault::network && useful);
    if (!resumable || useless_watches_ > max_useless_watches) {
      const Error why = ended ? Error{"the watch keeps ending"} : ended.error();
      co_return interrupt(fail("watching " + resource_.plural, why).value());
    }
    handler_.watch_closed(ended);
    co_return useful ? State::watching : State::resuming;
  }

  Task<State> wait_to_resume() {
    co_await runtime::sleep(runtime::jitter(0s, backoff(useless_watches_, 100ms, 1s)), stop_);
    co_return State::watching;
  }

  Task<State> back_off() {
    if (runtime::now() - attempt_started_ > 2 * longest_retry) failures_ = 0;
    const Duration most = backoff(failures_, first_retry_, longest_retry);
    const Duration least = failures_++ == 0 ? 0s : most / 2;
    co_await client_.recovered().wait(stop_, runtime::jitter(least, most));
    co_return State::discovering;
  }

  State interrupt(const Error& why) {
    if (why.status == 404) client_.forget(resource_);
    if (!stopped()) handler_.interrupted(why);
    return State::backing_off;
  }

  Task<Result<>> stream_events() {
    const auto lifetime = std::chrono::ceil<std::chrono::seconds>(runtime::jitter(60s, 120s));
    const std::string parameters =
        fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", lifetime.count(),
                    percent_encode(version_));
    LineSplitter lines(net::max_message_size, [this](Json event) { return dispatch(std::move(event)); });
    Call call{.path = collection_url(resource_, query_, parameters), .permitted = [this] { return may_go_on(); }};
    net::Stream body{.receive = [&](std::string_view bytes) { return lines.feed(bytes); },
                     .timeout = lifetime + 5s,
                     .opened =
                         [this] {
                           if (!stopped()) handler_.watch_opened();
                         }};
    co_return co_await client_.stream(std::move(call), std::move(body), stop_);
  }

  Result<> dispatch(Json event) {
    if (stopped()) return {};
    const std::string type = text_at(event, "type");
    if (type == "ERROR") {
      return fail(error_from(static_cast<int>(integer(at(event, "object", "code"))), at(event, "object")));
    }
    const std::string version = version_of(at(event, "object"));
    if (version.empty() || (type != "ADDED" && type != "MODIFIED" && type != "DELETED" && type != "BOOKMARK")) {
      return fail("the server sent a line that is not a watch event");
    }
    if (type == "BOOKMARK") {
      handler_.bookmark(version);
    } else if (auto object = with_type(std::move(event["object"]), resource_)) {
      if (!defect_of(event).empty()) (*object)[defect_key] = defect_of(event);
      handler_.changed(std::move(*object), type == "DELETED");
    } else {
      return fail(object.error());
    }
    version_ = version;
    return {};
  }

  bool stopped() const { return stop_.stop_requested(); }
  bool may_go_on() const { return !stopped() && client_.resets() == resets_; }
  static Error replaced() { return {"the connections were replaced", Fault::stopped}; }

  Client& client_;
  const Query query_;
  WatchHandler& handler_;
  const Duration first_retry_;
  const Stop stop_;

  Resource resource_;
  std::string version_;  // to resume from
  std::uint64_t resets_ = 0;
  MonoTime attempt_started_;
  int failures_ = 0, useless_watches_ = 0;
};

}  // namespace

bool is_routine(const Error& interruption) {
  return interruption.status == 410 || interruption.fault == Fault::stopped || interruption.fault == Fault::replaced;
}

Task<> watch(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop) {
  Watcher watcher(client, std::move(query), handler, first_retry, std::move(stop));
  co_await watcher.run();
}

}  // namespace hubtether::kube
