// Requests, and the commands that are no more than one: `pin`, `unpin`, `pause`, `resume` and `approve-prune`.
#include "request.h"

#include "hubtether/state/request.h"
#include "output.h"

namespace hubtether::cli {
namespace {

constexpr Duration answer_timeout = 20s;  // longer than a Lease takes to change hands

Task<int> ask_agent(const config::Config& config, const Options& options, std::string type,
                    Json data = Json::object()) {
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto answer = co_await submit(worker, config.worker.ns, std::move(type), std::move(data));
  co_await scope.close();
  if (!answer) co_return complain(finding, answer.error().message);
  if (options.json()) {
    print_json(answer->status);
  } else if (answer->executed) {
    print_line(answer->message);
  } else {
    complain(finding, answer->message);
  }
  co_return answer->executed ? fine : finding;
}

Task<int> ask_for_a_time(const config::Config& config, const Options& options, std::string type, Json data) {
  if (const auto duration = state::request_duration(options.duration); !duration)
    co_return complain(misuse, "--for " + duration.error().message);
  data["for"] = options.duration;
  co_return co_await ask_agent(config, options, std::move(type), std::move(data));
}

}  // namespace

Task<Result<RequestAnswer>> submit(kube::Client& worker, std::string ns, std::string type, Json data) {
  const Json body = {{"apiVersion", "v1"},
                     {"kind", "ConfigMap"},
                     {"metadata", {{"generateName", type + "-"}, {"labels", {{state::request_label, type}}}}},
                     {"data", data}};
  auto request = co_await worker.call(
      {.method = "POST", .path = kube::config_maps.path(ns), .body = dump(body), .timeout = 10s}, {});
  if (!request) co_return fail("cannot store the request", request.error());
  const std::string name = name_of(*request);
  const std::string path = kube::config_maps.path(ns, name);

  for (const MonoTime deadline = runtime::now() + answer_timeout; runtime::now() < deadline;
       co_await runtime::sleep(100ms, {})) {
    request = co_await worker.call({.path = path, .timeout = 5s}, {});
    if (!request && request.error().fault == Fault::not_found) co_return fail("the request " + name + " was deleted");
    if (!request) continue;
    auto status = parse_json(text_at(*request, "metadata", "annotations", state::request_status));
    if (!status || elements(at(*status, "conditions")).empty()) continue;
    (*status)["request"] = name;
    const Json& execution = at(*status, "conditions").back();
    co_return RequestAnswer{*status, text_at(execution, "status") == "True", text_at(execution, "message")};
  }
  // Left in place, it would run whenever an agent came back, to everyone's surprise.
  const auto withdrawn = co_await worker.call({.method = "DELETE", .path = path, .timeout = 5s}, {});
  co_return fail("no agent answered within " + format_duration(answer_timeout) +
                 "; see `hubtether status`. The request " + name +
                 (withdrawn ? " is withdrawn" : " could not be withdrawn: " + withdrawn.error().message));
}

Task<int> pin(const config::Config& config, const Options& options) {
  return ask_for_a_time(config, options, "pin", {{"hub", options.hub}});
}
Task<int> pause(const config::Config& config, const Options& options) {
  return ask_for_a_time(config, options, "pause", Json::object());
}
Task<int> resume(const config::Config& config, const Options& options) { return ask_agent(config, options, "resume"); }
Task<int> unpin(const config::Config& config, const Options& options) { return ask_agent(config, options, "unpin"); }
Task<int> approve_prune(const config::Config& config, const Options& options) {
  return ask_agent(config, options, "approve-prune");
}

}  // namespace hubtether::cli
