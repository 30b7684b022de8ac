#include "hubtether/kube/watch.h"

#include <fmt/core.h>

namespace hubtether::kube {
namespace {

constexpr int page_size = 500;
constexpr int max_pages = 2000;
constexpr Duration longest_retry = 5s;

std::string collection_url(const Resource& resource, const Query& query, const std::string& parameters) {
  std::string url = resource.path(query.ns) + "?" + parameters;
  if (!query.label_selector.empty()) url += "&labelSelector=" + percent_encode(query.label_selector);
  if (query.name.empty()) return url;
  std::string selector = "metadata.name=";
  for (const char c : query.name) selector += c == ',' || c == '=' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return url + "&fieldSelector=" + percent_encode(selector);
}

// Items of built-in kinds come without apiVersion and kind.
Result<Json> typed(Json object, const Resource& resource) {
  if (text_at(object, "metadata", "name").empty()) return fail("the server sent an object with no name");
  object["apiVersion"] = resource.api_version;
  object["kind"] = resource.kind;
  return object;
}

// One list, and the watches that follow it.
class Subscription {
 public:
  Subscription(Client& client, const Query& query, WatchHandler& handler, Stop stop)
      : client_(client), query_(query), handler_(handler), stop_(std::move(stop)), resets_(client.resets()) {}

  Task<Error> run() {
    auto resource = co_await client_.discover(query_.api_version, query_.kind, stop_);
    if (!resource || stop_.stop_requested()) co_return resource ? Error{} : resource.error();
    resource_ = std::move(*resource);
    Error error = co_await list_and_watch();
    if (error.status == 404) client_.forget(resource_);
    co_return error;
  }

 private:
  Task<Error> list_and_watch() {
    handler_.list_started(resource_);
    const auto take = [this](Json object) {
      if (!stop_.stop_requested()) handler_.listed(std::move(object));
      return Result<>();
    };
    auto version = co_await list(client_, resource_, query_, take, stop_);
    if (!version) co_return fail("listing " + resource_.plural, version.error()).value();
    if (!current()) co_return replaced();
    version_ = std::move(*version);
    handler_.list_finished();

    for (int fruitless = 0; current();) {
      const Moment started = Clock::now();
      const std::string from = version_;
      const auto ended = co_await watch_once();
      fruitless = version_ != from || Clock::now() - started > 1s ? 0 : fruitless + 1;
      // A broken stream is resumed. A server that cannot be reached at all may come back with other data.
      const bool resumable = ended || ended.error().status == 429 || ended.error().fault == Fault::replaced ||
                             (ended.error().fault == Fault::network && fruitless == 0);
      if (current() && (!resumable || fruitless > 3)) {
        co_return fail("watching " + resource_.plural, ended ? Error{"the watch keeps ending"} : ended.error()).value();
      }
      if (fruitless > 0) co_await net::sleep(jitter(0s, backoff(fruitless, 100ms, 1s)), stop_);
    }
    co_return replaced();
  }

  Task<Result<>> watch_once() {
    const auto lifetime = std::chrono::ceil<std::chrono::seconds>(jitter(60s, 120s));
    const std::string parameters =
        fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", lifetime.count(),
                    percent_encode(version_));
    LineSplitter lines(net::max_message_size, [this](Json event) { return dispatch(std::move(event)); });
    co_return co_await client_.stream(
        {.path = collection_url(resource_, query_, parameters), .permitted = [this] { return current(); }},
        [&](std::string_view bytes) { return lines.feed(bytes); }, lifetime + 5s, stop_);
  }

  Result<> dispatch(Json event) {
    const std::string type = text_at(event, "type");
    if (type == "ERROR") {
      return fail(error_from(static_cast<int>(integer(at(event, "object", "code"))), at(event, "object")));
    }
    const std::string version = text_at(event, "object", "metadata", "resourceVersion");
    if (version.empty() || (type != "ADDED" && type != "MODIFIED" && type != "DELETED" && type != "BOOKMARK")) {
      return fail("the server sent a line that is no watch event");
    }
    if (type != "BOOKMARK" && !stop_.stop_requested()) {
      auto object = typed(std::move(event["object"]), resource_);
      if (!object) return fail(object.error());
      handler_.changed(std::move(*object), type == "DELETED");
    }
    version_ = version;
    return {};
  }

  bool current() const { return !stop_.stop_requested() && client_.resets() == resets_; }
  static Error replaced() { return {"the connections were replaced", Fault::stopped}; }

  Client& client_;
  const Query& query_;
  WatchHandler& handler_;
  Stop stop_;
  std::uint64_t resets_;
  Resource resource_;
  std::string version_;
};

}  // namespace

bool is_routine(const Error& interruption) {
  return interruption.status == 410 || interruption.fault == Fault::stopped || interruption.fault == Fault::replaced;
}

Task<Result<std::string>> list(Client& client, Resource resource, Query query, ObjectSink sink, Stop stop,
                               Duration page_timeout, bool urgent) {
  std::string next;
  for (int page = 0; page < max_pages; ++page) {
    ListSplitter items(net::max_message_size,
                       [&](Json item) { return typed(std::move(item), resource).and_then(sink); });
    const std::string parameters =
        fmt::format("limit={}{}{}", page_size, next.empty() ? "" : "&continue=", percent_encode(next));
    const auto read = co_await client.stream(
        {.path = collection_url(resource, query, parameters), .timeout = page_timeout, .urgent = urgent},
        [&](std::string_view bytes) { return items.feed(bytes); }, page_timeout, stop);
    const auto envelope = read.and_then([&] { return items.finish(); });
    if (!envelope) co_return fail(envelope.error());
    next = text_at(*envelope, "metadata", "continue");
    if (next.empty()) co_return text_at(*envelope, "metadata", "resourceVersion");
  }
  co_return fail(fmt::format("the list has more than {} pages", max_pages));
}

Task<> watch(Client& client, Query query, WatchHandler& handler, Duration first_retry, Stop stop) {
  for (int failures = 0; !stop.stop_requested(); ++failures) {
    const Moment started = Clock::now();
    Subscription subscription(client, query, handler, stop);
    const Error error = co_await subscription.run();
    if (stop.stop_requested()) break;
    handler.interrupted(error);
    if (Clock::now() - started > 2 * longest_retry) failures = 0;
    const Duration most = backoff(failures, first_retry, longest_retry);
    co_await client.recovered().wait(stop, jitter(failures == 0 ? 0s : most / 2, most));
  }
}

}  // namespace hubtether::kube
