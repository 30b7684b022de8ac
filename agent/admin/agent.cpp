#include "hubtether/admin/agent.h"

#include "hubtether/kube/lease.h"
#include "hubtether/net/http_server.h"
#include "hubtether/state/request.h"

namespace hubtether::admin {

constexpr Duration answer_timeout = 20s;  // longer than a Lease takes to change hands

Task<Result<AgentAnswer>> submit(Session& session, std::string type, Json data) {
  kube::Client& worker = session.worker->client();
  const std::string& ns = session.config.worker.ns;
  const Json metadata = {{"generateName", type + "-"},
                         {"labels", {{state::request_label, type}}},
                         {"annotations", {{state::request_by_command, "true"}}}};
  const Json body = {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", metadata}, {"data", data}};
  auto request = co_await worker.call(
      {.method = "POST", .path = kube::config_maps.path(ns), .body = dump(body), .timeout = 10s}, {});
  if (!request) co_return fail("cannot store the request", request.error());
  const std::string name = name_of(*request);
  const std::string path = kube::config_maps.path(ns, name);

  for (const MonoTime deadline = runtime::now() + answer_timeout; runtime::now() < deadline;
       co_await runtime::sleep(100ms, {})) {
    request = co_await worker.call({.path = path, .timeout = 5s}, {});
    if (!request && request.error().fault == Fault::not_found) co_return fail("the request " + name + " was deleted");
    if (!request && !is_outage(request.error()) && request.error().status != 429)
      co_return fail("the request " + name + " is stored, but its answer cannot be read", request.error());
    if (!request) continue;
    auto status = parse_json(text_at(*request, "metadata", "annotations", state::request_status));
    if (!status || elements(at(*status, "conditions")).empty()) continue;
    (*status)["request"] = name;
    const Json& execution = at(*status, "conditions").back();
    co_return AgentAnswer{*status, text_at(execution, "status") == "True", text_at(execution, "message")};
  }
  // Left in place, it would run whenever an agent came back, to everyone's surprise.
  const auto withdrawn = co_await worker.call({.method = "DELETE", .path = path, .timeout = 5s}, {});
  co_return fail("no agent answered within " + format_duration(answer_timeout) +
                 "; see `hubtether status`. The request " + name +
                 (withdrawn ? " is withdrawn" : " could not be withdrawn: " + withdrawn.error().message));
}

Task<Result<Json>> status_from_port(HostPort address) {
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  const auto reply = co_await net::fetch(address, "/status", 5s);
  if (!reply)
    co_return fail(reply.error().message + "; is the agent running here? From another machine, give --kubeconfig");
  const Json status = parse_json(reply->body).value_or(Json());
  if (text_at(status, "phase").empty()) co_return fail("what listens on " + address.str() + " is not hubtether");
  co_return status;
}

// A dead holder's note stays on the Lease. It is told by its time, which allows for clocks that differ a little.
Task<Result<Json>> status_from_lease(Session& session) {
  const config::Worker& agent = session.config.worker;
  const auto lease = co_await session.worker->client().get(kube::leases.path(agent.ns, kube::Lease::name), {});
  if (!lease && lease.error().fault == Fault::not_found)
    co_return fail("no agent has a Lease in the namespace " + agent.ns + "; see --agent-namespace");
  if (!lease) co_return fail("cannot read the agent's Lease", lease.error());
  const std::string &holder = text_at(*lease, "spec", "holderIdentity"),
                    &renewed = text_at(*lease, "spec", "renewTime");
  if (holder.empty()) co_return fail("no agent holds the Lease; it was given up at " + renewed);
  if (runtime::wall_time() - parse_time(renewed).value_or(WallTime{}) > 2 * kube::LeaseClock::duration) {
    co_return fail("no agent is running: " + holder + " last renewed the Lease at " + renewed);
  }
  Json status = parse_json(text_at(*lease, "metadata", "annotations", kube::Lease::note_annotation)).value_or(Json());
  if (text_at(status, "phase").empty()) co_return fail(holder + " has just taken the Lease, and has yet to report");
  status.update({{"leader", false}, {"holder", holder}, {"reportedAt", renewed}});
  co_return status;
}

}  // namespace hubtether::admin
