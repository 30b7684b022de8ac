#include "hubtether/engine/write_log.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"

namespace hubtether::engine {
namespace {

constexpr std::size_t max_remembered_warnings = 10'000;
constexpr Duration burst_ends_after = 1s;

std::string write_line(const plan::Job& job, const plan::JobResult& result) {
  const std::string object = job.key.str() + (job.key.side == rules::Side::hub ? " on the hub" : "");
  if (job.action == plan::Action::prune) return "pruned " + object;
  if (job.action == plan::Action::disown) return "disowned " + object;
  if (job.action == plan::Action::rekey) return "keyed the hashes in the marks of " + object;
  if (result.recreated) return "deleted " + object + " to create it again, as an immutable field changed";
  if (job.repairs && result.created) return "repaired " + object + ", which had been deleted";
  if (job.repairs) return "repaired " + object + (job.rival.empty() ? "" : ", which " + job.rival + " had changed");
  return (result.created ? "created " : job.desired->mode == rules::Mode::patch ? "patched " : "updated ") + object;
}

}  // namespace

bool WriteLog::Allowance::take(MonoTime now) {
  const MonoTime spent = std::max(spent_until, now) + line_regained;
  if (spent <= now + burst * line_regained) {
    spent_until = spent;
    return true;
  }
  ++refused;
  last_refused = now;
  return false;
}

void WriteLog::note_warning(const std::string& line, MonoTime now) {
  if (warned_.size() >= max_remembered_warnings) warned_.clear();
  if (!warned_.insert(std::hash<std::string>()(line)).second) return;
  log::write(warnings_.take(now) ? log::Level::warn : log::Level::debug, line);
}

void WriteLog::note(const plan::Job& job, const plan::JobResult& result, MonoTime now) {
  if (result.recreated || (result.outcome && result.wrote)) {
    const bool deletes = result.recreated || !job.desired;
    const bool is_report = job.key.side == rules::Side::hub && job.key.subresource == "status";  // such as a heartbeat
    log::write(deletes || (!is_report && writes_.take(now)) ? log::Level::info : log::Level::debug,
               write_line(job, result));
  }
  for (const std::string& warning : result.warnings) note_warning(job.key.str() + ": " + warning, now);
  if (result.outcome || result.outcome.error().fault == Fault::stopped) return;

  // A first failure is often a race that the retry settles, and an outage is no news about this object.
  const Error& error = result.outcome.error();
  const bool news = job.failures == (error.status == 409 ? 2 : 1) && error.fault != Fault::network;
  log::write(news ? log::Level::warn : log::Level::debug, job.key.str() + ": " + error.message);
}

std::optional<MonoTime> WriteLog::sum_up(MonoTime now) {
  if (writes_.refused + warnings_.refused == 0) return std::nullopt;
  const MonoTime due = std::max(writes_.last_refused, warnings_.last_refused) + burst_ends_after;
  if (now < due) return due;
  log::info(fmt::format("{} more writes and {} more warnings were logged only at level debug",
                        std::exchange(writes_.refused, 0), std::exchange(warnings_.refused, 0)));
  return std::nullopt;
}

}  // namespace hubtether::engine
