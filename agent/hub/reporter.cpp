#include "hubtether/hub/reporter.h"

#include "hubtether/core/log.h"
#include "hubtether/core/marks.h"

namespace hubtether::hub {

constexpr Duration least_spacing = 1s, longest_report_retry = 10s;

std::pair<Duration, Duration> report_spacing(int failures, bool polls_fail) {
  // While the polls fail too, they show when to try again.
  if (failures == 0 || polls_fail) return {report_interval * 11 / 12, report_interval};
  const Duration retry = backoff(failures - 1, least_spacing, longest_report_retry);
  return {retry / 2, retry};
}

Reporter::Reporter(Settings settings, std::shared_ptr<kube::Client> client, Scope& parent)
    : settings_(std::move(settings)), client_(std::move(client)), scope_(parent) {
  scope_.spawn(run());
}

void Reporter::set(const WorkerReport& report) {
  const bool is_news = !report_ || report.essence() != report_->essence();
  const auto verdict_in = [&](const WorkerReport& each) {
    const WorkerReport::Hub* hub = each.find_hub(settings_.hub);
    return hub == nullptr ? "" : hub->verdict;
  };
  hub_changed_ |= report_ && verdict_in(report) != verdict_in(*report_);
  report_ = report;
  unwritten_ |= is_news;
  if (is_news) wake_.notify();
}

// Or until the agent signs off.
Task<> Reporter::pause_until(MonoTime time, const bool& cut_short) {
  while (!scope_.stopped() && !cut_short && !(report_ && report_->stopped) && runtime::now() < time)
    co_await wake_.wait(scope_.token(), time - runtime::now());
}

Task<> Reporter::write() {
  unwritten_ = hub_changed_ = false;
  kube::Call call = kube::apply_call(
      kube::leases, settings_.ns, report_lease(settings_.worker, *report_, runtime::wall_time()), marks::field_manager);
  const auto written = co_await client_->call(std::move(call), scope_.token());
  if (scope_.stopped()) co_return;
  if (written && !error_.empty()) log::info("reports reach " + settings_.hub + " again");
  const bool was_working = error_.empty();
  error_ = written ? "" : written.error().message;
  if (!written && written.error().status == 403) error_ += "; grant what `hubtether manifests --hub` prints";
  if (!written && was_working) log::warn("cannot report to " + settings_.hub + ": " + error_);
}

Task<> Reporter::run() {
  constexpr bool never = false;
  co_await pause_until(runtime::now() + Signal::forever, unwritten_);
  for (int failures = 0; report_ && !scope_.stopped();) {
    const MonoTime began = runtime::now();
    const bool is_last = report_->stopped;
    if (!is_last || error_.empty()) co_await write();
    if (is_last) break;
    co_await pause_until(began + least_spacing, never);
    failures = error_.empty() ? 0 : failures + 1;
    const auto [least, most] = report_spacing(failures, client_->is_held_off());
    co_await pause_until(began + runtime::jitter(least, most), failures == 0 ? unwritten_ : hub_changed_);
  }
  ended_ = true;
}

}  // namespace hubtether::hub
