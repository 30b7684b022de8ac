#include "hubtether/kube/watcher.h"

#include <fmt/core.h>

#include <array>

namespace hubtether::kube {
namespace {

constexpr Duration longest_retry = 5s;
constexpr int max_useless_watches = 3;
// The server replays missed events at once, but only the end of the watch shows that there are no more.
constexpr std::chrono::seconds catch_up_lifetime = 2s;
constexpr Duration watch_patience = 5s;

// Whether the version that a watch had reached is still worth resuming from.
bool is_outage(const Error& error) {
  return error.status == 0 ? error.fault != Fault::other && error.fault != Fault::not_served
                           : error.status >= 500 || error.status == 429 || error.status == 401;
}

class Watcher {
 public:
  Watcher(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop)
      : client_(client),
        query_(std::move(query)),
        handler_(handler),
        first_retry_(first_retry),
        stop_(std::move(stop)) {}

  Task<> run() {
    // In the order of State.
    constexpr std::array steps{&Watcher::discover,   &Watcher::compare,        &Watcher::list_all,
                               &Watcher::watch_once, &Watcher::wait_to_resume, &Watcher::back_off};
    for (State state = State::discovering; !stopped();)
      state = co_await (this->*steps.at(static_cast<std::size_t>(state)))();
  }

 private:
  // discovering -> listing -> watching <-> resuming. Each can lead to backing_off, which leads to discovering. After an
  // outage, comparing fetches a metadata-only list and the watch resumes. If the missed events do not add up to that
  // list, listing follows.
  enum class State { discovering, comparing, listing, watching, resuming, backing_off };

  Task<State> discover() {
    attempt_started_ = runtime::now();
    const Lookup lookup{.any_spelling = query_.any_spelling};
    auto resource = co_await client_.discover(query_.api_version, query_.kind, stop_, lookup);
    if (!resource) co_return interrupt(resource.error());
    resource_ = std::move(*resource);
    co_return !version_.empty() && !stopped() && handler_.fingerprint() != nullptr ? State::comparing : State::listing;
  }

  Task<State> compare() {
    std::uint64_t sum = 0;
    bool was_restored = false;
    const auto add = [&](const Json& object) {
      sum += Fingerprint::of(object);
      was_restored |= !stopped() && !is_later(version_of(object), version_) && !handler_.fingerprint()->has(object);
      return Result<>();
    };
    const ListOptions names_and_versions{.metadata_only = true};
    const auto version = co_await list(client_, resource_, query_, add, stop_, names_and_versions);
    if (!version) co_return interrupt(fail("listing " + resource_.plural, version.error()).value());
    if (stopped() || was_restored || is_later(version_, *version)) co_return State::listing;
    resets_ = client_.resets();
    useless_watches_ = 0;
    goal_ = {sum, *version};
    if (sum == handler_.fingerprint()->value()) {
      version_ = *version;
      handler_.bookmark(version_);
    }
    check_goal();
    co_return State::watching;
  }

  void check_goal() {
    if (!goal_ || goal_->fingerprint != handler_.fingerprint()->value()) return;
    goal_.reset();
    handler_.caught_up(resource_);
  }

  Task<State> list_all() {
    version_.clear();
    goal_.reset();
    handler_.list_started(resource_);
    const auto take = [this](Json object) {
      if (!stopped()) handler_.listed(std::move(object));
      return Result<>();
    };
    const ListOptions whole_objects;
    auto version = co_await list(client_, resource_, query_, take, stop_, whole_objects);
    if (!version) co_return interrupt(fail("listing " + resource_.plural, version.error()).value());
    if (stopped()) co_return interrupt(replaced());
    resets_ = client_.resets();  // the list succeeded, so earlier resets do not matter
    version_ = std::move(*version);
    useless_watches_ = 0;
    handler_.list_finished(version_);
    co_return State::watching;
  }

  Task<State> watch_once() {
    const MonoTime started = runtime::now();
    const std::string from = version_;
    changes_ = 0;
    const Result<> ended = co_await stream_events();
    if (!may_go_on()) co_return interrupt(replaced());
    if (goal_ && !ended && ended.error().status == 0 && is_outage(ended.error())) co_return interrupt(ended.error());
    if (goal_) co_return ended.has_value() && changes_ > 0 ? State::watching : State::listing;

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
    co_await wait_while_held_off();
    co_return State::watching;
  }

  Task<State> back_off() {
    if (runtime::now() - attempt_started_ > 2 * longest_retry) failures_ = 0;
    const Duration most = backoff(failures_, first_retry_, longest_retry);
    const Duration least = failures_++ == 0 ? 0s : most / 2;
    co_await client_.recovered().wait(stop_, runtime::jitter(least, most));
    co_await wait_while_held_off();
    co_return State::discovering;
  }

  Task<> wait_while_held_off() {
    while (client_.is_held_off() && !stopped()) co_await client_.recovered().wait(stop_);
  }

  State interrupt(const Error& why) {
    goal_.reset();
    if (!is_outage(why)) version_.clear();
    if (why.status == 404) client_.forget(resource_);
    if (!stopped()) handler_.interrupted(why);
    return State::backing_off;
  }

  Task<Result<>> stream_events() {
    const auto lifetime =
        goal_ ? catch_up_lifetime : std::chrono::ceil<std::chrono::seconds>(runtime::jitter(60s, 120s));
    const std::string parameters =
        fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", lifetime.count(),
                    percent_encode(version_));
    LineSplitter lines(net::max_message_size, [this](Json event) { return dispatch(std::move(event)); });
    Call call{.path = collection_url(resource_, query_, parameters), .permitted = [this] { return may_go_on(); }};
    net::Stream body{.receive = [&](std::string_view bytes) { return lines.feed(bytes); },
                     .timeout = lifetime + watch_patience,
                     .opened =
                         [this] {
                           if (!stopped() && !goal_) handler_.watch_opened();
                         },
                     .patience = watch_patience,
                     .is_watch = true};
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
    if (goal_ && is_later(version, goal_->version)) return fail("the missed events do not match the list");
    if (type == "BOOKMARK") {
      handler_.bookmark(version);
    } else if (auto object = with_type(std::move(event["object"]), resource_)) {
      if (!defect_of(event).empty()) (*object)[defect_key] = defect_of(event);
      handler_.changed(std::move(*object), type == "DELETED");
      ++changes_;
    } else {
      return fail(object.error());
    }
    version_ = version;
    if (!goal_ || stopped()) return {};
    check_goal();
    if (!goal_) handler_.watch_opened();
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
  struct Goal {
    std::uint64_t fingerprint;
    std::string version;
  };
  std::optional<Goal> goal_;  // the list that the missed events must add up to
  std::size_t changes_ = 0;   // in this watch
  std::uint64_t resets_ = 0;
  MonoTime attempt_started_;
  int failures_ = 0, useless_watches_ = 0;
};

}  // namespace

bool is_routine(const Error& interruption) {
  return interruption.status == 410 || interruption.fault == Fault::stopped || interruption.fault == Fault::replaced;
}

Task<> watch(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop) {
  co_await Watcher(client, std::move(query), handler, first_retry, std::move(stop)).run();
}

}  // namespace hubtether::kube
