#include "hubtether/daemon/events.h"

#include "hubtether/core/log.h"
#include "hubtether/core/text.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_queued_events = 16, max_posts_at_once = 4;
constexpr Duration event_spacing = 200ms;  // also lets a switch's own writes go first

Json logged_event(const std::string& ns, std::string_view type, const char* reason, const std::string& message) {
  log::write(type == "Normal" ? log::Level::info : log::Level::warn, message);
  const std::string now = format_time(runtime::wall_time());
  return {{"apiVersion", "v1"},
          {"kind", "Event"},
          {"metadata", {{"generateName", "hubtether."}}},
          {"involvedObject",
           {{"apiVersion", kube::leases.api_version},
            {"kind", kube::leases.kind},
            {"namespace", ns},
            {"name", kube::Lease::name}}},
          {"type", type},
          {"reason", reason},
          {"message", shorten(printable(message), 1024)},
          {"source", {{"component", "hubtether"}}},
          {"firstTimestamp", now},
          {"lastTimestamp", now},
          {"count", 1}};
}

}  // namespace

Events::Events(kube::Client& worker, std::string ns, const kube::Lease& lease, std::function<bool()> permitted,
               Scope& parent)
    : worker_(worker), ns_(std::move(ns)), lease_(lease), permitted_(std::move(permitted)), scope_(parent) {
  scope_.spawn(send());
}

void Events::add(std::string_view type, const char* reason, const std::string& message) {
  if (queue_.size() == max_queued_events) queue_.pop_front();
  queue_.push_back(logged_event(ns_, type, reason, message));
  added_.notify();
}

void Events::at_once(bool is_normal, const std::string& reason, const std::string& message) {
  const char* type = is_normal ? "Normal" : "Warning";
  if (posting_ >= max_posts_at_once) return add(type, reason.c_str(), message);
  ++posting_;
  scope_.spawn(post(logged_event(ns_, type, reason.c_str(), message)));
}

Task<> Events::post(Json event) {
  // `kubectl describe` selects Events by uid. It is read this late because a deleted Lease comes back with another.
  event["involvedObject"]["uid"] = lease_.uid();
  kube::Call call{.method = "POST",
                  .path = kube::events.path(ns_),
                  .body = dump(event),
                  .timeout = kube::patient_timeout,
                  .permitted = permitted_};
  const auto sent = co_await worker_.call(std::move(call), scope_.token());
  if (!sent) log::debug("cannot record an Event: " + sent.error().message);
  --posting_;
}

Task<> Events::send() {
  while (!scope_.stopped()) {
    if (queue_.empty()) {
      co_await added_.wait(scope_.token());
    } else if (co_await runtime::sleep(event_spacing, scope_.token())) {
      Json event = std::move(queue_.front());
      queue_.pop_front();
      ++posting_;
      co_await post(std::move(event));
    }
  }
}

}  // namespace hubtether::daemon
