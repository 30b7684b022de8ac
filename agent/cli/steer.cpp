// `promote`, `pin`, `unpin`, `pause` and `resume`.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/admin/agent.h"
#include "hubtether/admin/promote.h"
#include "hubtether/state/request.h"
#include "output.h"

namespace hubtether::cli {
namespace {

Task<int> ask_agent(admin::Session& session, const Options& options, std::string type, Json data = Json::object()) {
  const auto answer = co_await admin::submit(session, std::move(type), std::move(data));
  if (!answer) co_return complain(finding, answer.error().message);
  if (!answer->executed && !options.json()) co_return complain(finding, answer->message);
  options.json() ? print_json(answer->status) : print_line(answer->message);
  co_return answer->executed ? fine : finding;
}

Task<int> ask_for_a_time(admin::Session& session, const Options& options, std::string type, Json data) {
  if (const auto duration = state::request_duration(options.duration); !duration)
    co_return complain(misuse, "--for " + duration.error().message);
  data["for"] = options.duration;
  co_return co_await ask_agent(session, options, std::move(type), std::move(data));
}

}  // namespace

Task<int> promote(admin::Session& session, const Options& options) {
  const auto promoted = co_await admin::promote(session, *session.config.find_hub(options.hub), options.all);
  if (!promoted) co_return complain(finding, promoted.error().message);
  const std::string date = format_time(promoted->date);
  for (const std::string& record : promoted->records)
    session.tell(admin::Notice::step, fmt::format("{} now names itself on {}, dated {}", options.hub, record, date));
  co_return conclude(session, options, {{"hub", options.hub}, {"lastUpdated", date}, {"records", promoted->records}});
}

Task<int> pin(admin::Session& session, const Options& options) {
  return ask_for_a_time(session, options, "pin", {{"hub", options.hub}});
}
Task<int> pause(admin::Session& session, const Options& options) {
  return ask_for_a_time(session, options, "pause", Json::object());
}
Task<int> resume(admin::Session& session, const Options& options) { return ask_agent(session, options, "resume"); }
Task<int> unpin(admin::Session& session, const Options& options) { return ask_agent(session, options, "unpin"); }

}  // namespace hubtether::cli
