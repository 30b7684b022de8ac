// `pin`, `unpin` and `approve-prune`: each stores a request on the worker, and waits for the agent's answer on it.
#include "hubtether/state/request.h"
#include "commands.h"
#include "hubtether/kube/client.h"
#include "output.h"

namespace hubtether::cli {
namespace {

constexpr Duration answer_timeout = 20s;  // longer than a Lease takes to change hands

// Returns the request's name and its conditions.
Task<Result<Json>> submit(kube::Client& worker, const std::string& ns, const std::string& type, const Json& data) {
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
    co_return status;
  }
  // Left in place, it would run whenever an agent came back, to everyone's surprise.
  const auto withdrawn = co_await worker.call({.method = "DELETE", .path = path, .timeout = 5s}, {});
  co_return fail("no agent answered within " + format_duration(answer_timeout) +
                 "; see `hubtether status`. The request " + name +
                 (withdrawn ? " is withdrawn" : " could not be withdrawn: " + withdrawn.error().message));
}

Task<int> ask(const config::Config& config, const Options& options, std::string type, Json data = Json::object()) {
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto answer = co_await submit(worker, config.worker.ns, type, data);
  co_await scope.close();
  if (!answer) co_return complain(finding, answer.error().message);
  const Json& execution = at(*answer, "conditions").back();
  const bool executed = text_at(execution, "status") == "True";
  if (options.json()) {
    print_json(*answer);
  } else if (executed) {
    print_line(text_at(execution, "message"));
  } else {
    complain(finding, text_at(execution, "message"));
  }
  co_return executed ? fine : finding;
}

}  // namespace

Task<int> pin(const config::Config& config, const Options& options) {
  if (const auto duration = state::pin_duration(options.pin_for); !duration)
    co_return complain(misuse, "--for " + duration.error().message);
  const Json data = {{"hub", options.hub}, {"for", options.pin_for}};
  co_return co_await ask(config, options, "pin", data);
}

Task<int> unpin(const config::Config& config, const Options& options) { return ask(config, options, "unpin"); }
Task<int> approve_prune(const config::Config& config, const Options& options) {
  return ask(config, options, "approve-prune");
}

}  // namespace hubtether::cli
