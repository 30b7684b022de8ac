#include "hubtether/daemon/events.h"

#include "hubtether/core/log.h"
#include "hubtether/core/text.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_queued_events = 16;
constexpr Duration event_spacing = 200ms;  // which also keeps an Event from competing with the switch that it reports

}  // namespace

Events::Events(kube::Client& worker, std::string ns, const kube::Lease& lease, std::function<bool()> permitted,
               Scope& parent)
    : worker_(worker), ns_(std::move(ns)), lease_(lease), permitted_(std::move(permitted)), scope_(parent) {
  scope_.spawn(send());
}

void Events::add(std::string_view type, const char* reason, const std::string& message) {
  log::write(type == "Normal" ? log::Level::info : log::Level::warn, message);
  const std::string now = format_time(runtime::wall_time());
  if (queue_.size() == max_queued_events) queue_.pop_front();
  queue_.push_back({{"apiVersion", "v1"},
                    {"kind", "Event"},
                    {"metadata", {{"generateName", "hubtether."}}},
                    {"involvedObject",
                     {{"apiVersion", kube::leases.api_version},
                      {"kind", kube::leases.kind},
                      {"namespace", ns_},
                      {"name", kube::Lease::name}}},
                    {"type", type},
                    {"reason", reason},
                    {"message", shorten(printable(message), 1024)},
                    {"source", {{"component", "hubtether"}}},
                    {"firstTimestamp", now},
                    {"lastTimestamp", now},
                    {"count", 1}});
  added_.notify();
}

Task<> Events::send() {
  while (!scope_.stopped()) {
    if (queue_.empty()) {
      co_await added_.wait(scope_.token());
    } else if (co_await runtime::sleep(event_spacing, scope_.token())) {
      // `kubectl describe` selects Events by uid. It is read this late because a deleted Lease comes back with another.
      queue_.front()["involvedObject"]["uid"] = lease_.uid();
      kube::Call call{.method = "POST",
                      .path = kube::events.path(ns_),
                      .body = dump(queue_.front()),
                      .timeout = kube::patient_timeout,
                      .permitted = permitted_};
      queue_.pop_front();
      const auto sent = co_await worker_.call(std::move(call), scope_.token());
      if (!sent) log::debug("cannot record an Event: " + sent.error().message);
    }
  }
}

}  // namespace hubtether::daemon
