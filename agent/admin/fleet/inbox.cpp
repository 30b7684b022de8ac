#include "inbox.h"

#include <algorithm>

#include "account.h"
#include "hubtether/core/mailbox.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {
namespace {

constexpr const char* enroll_again = "`hubtether fleet enroll --rights-only` grants it";

kube::Call patch_inbox(const FleetSession& session, const std::string& worker, const Json& patch) {
  return {.method = "PATCH",
          .path = kube::config_maps.path(mailbox_of(session, worker), mailbox::inbox_of(worker)),
          .body = dump(patch),
          .content_type = patch.is_array() ? kube::json_patch : kube::merge_patch};
}

}  // namespace

std::string mailbox_of(const FleetSession& session, const std::string& worker) {
  return mailbox::namespace_beside(session.file.namespace_for(worker));
}

std::size_t listening_hub(const FleetSession& session, const std::string& worker) {
  const fleet::Member& member = session.roster.member(worker);
  const auto pinned = session.config.find_hub(member.latest ? member.latest->report.pin : "");
  return pinned.value_or(followed_by(member, session.config.election_settings()).value_or(fleet::Followed{}).hub);
}

bool is_listening(const fleet::Member& member) {
  return member.why_silent().empty() && !member.latest->report.active.empty();
}

Task<bool> worker_may(FleetSession& session, std::string worker, std::size_t hub, rbac::Grant what, std::string verb) {
  const auto config = session.file.config_for(worker);
  if (!config) co_return false;
  const auto newest =
      co_await Account(session.hubs[hub], *config, rules::Side::hub, session.file.enrollment_of(worker)).get();
  const Serial generation = fleet::generation_of(newest.value_or(Json()));
  const std::string user = rbac::account_for(*config, rules::Side::hub, generation).user();
  co_return (co_await session.hubs[hub].allows(std::move(what), std::move(verb), kube::patient_timeout, user))
      .value_or(false);
}

Task<std::string> why_no_mailbox(FleetSession& session, std::string worker, std::size_t hub) {
  const std::string& name = session.hubs[hub].name();
  const auto& latest = session.roster.member(worker).latest;
  if (!session.is_up(hub)) co_return "the hub that it follows, " + name + ", is down; promote another first";
  if (latest && !latest->report.answers) co_return "its agent is too old to be run from a hub; upgrade it";
  const hub::WorkerReport::Hub* seen = latest ? latest->report.find_hub(name) : nullptr;
  if (seen == nullptr || seen->mailbox_error.empty()) co_return "";
  // It may have been enrolled again a moment ago.
  const rbac::Grant inbox{mailbox_of(session, worker), "", kube::config_maps.plural, "", mailbox::inbox_of(worker)};
  if (co_await worker_may(session, worker, hub, inbox, "watch")) co_return "";
  co_return "it has no right to its mailbox on " + name + "; " + enroll_again;
}

hub::Request new_request(const FleetSession& session, const std::string& worker, std::size_t hub,
                         const std::string& type, Duration lifetime) {
  const fleet::Member& member = session.roster.member(worker);
  const WallTime now = session.hubs[hub].now();
  hub::Request request{type + "-" + runtime::random_hex(), type, now, now + lifetime, session.hubs[hub].name()};
  if (member.records.contains(hub) && member.records.at(hub).claim())
    request.claim = member.records.at(hub).claim()->updated;
  return request;
}

Task<Result<>> post(FleetSession& session, std::string worker, std::size_t hub, hub::Request request) {
  Cluster& cluster = session.hubs[hub];
  const std::string ns = mailbox_of(session, worker);
  const Json addition = {{"data", {{request.key(), encode(request)}}}};
  auto inbox = co_await cluster.call(patch_inbox(session, worker, addition));
  if (!inbox && inbox.error().fault == Fault::not_found) {
    inbox = co_await cluster.get_or_create(rbac::manifest("v1", "ConfigMap", ns, mailbox::inbox_of(worker)));
    if (!inbox && inbox.error().fault == Fault::not_found)
      co_return fail("it has no mailbox on " + cluster.name() + "; " + enroll_again);
    if (inbox) inbox = co_await cluster.call(patch_inbox(session, worker, addition));
  }
  if (!inbox)
    co_return fail(
        Error{"the request cannot be stored on " + cluster.name() + ": " + inbox.error().message, inbox.error().fault});
  for (const hub::Request& earlier : hub::requests_in(*inbox)) {
    if (earlier.expires < cluster.now()) co_await withdraw(session, worker, hub, earlier);
  }
  co_return Result<>();
}

// Not if another has taken its place. One that stays does no harm: it has been answered, or has expired.
Task<> withdraw(FleetSession& session, std::string worker, std::size_t hub, hub::Request request) {
  const std::string path = "/data/" + request.key();
  const Json steps =
      Json::array({{{"op", "test"}, {"path", path}, {"value", encode(request)}}, {{"op", "remove"}, {"path", path}}});
  co_await session.hubs[hub].call(patch_inbox(session, worker, steps));
}

std::vector<std::string> Complaints::lines() const {
  std::vector<std::string> all;
  all.reserve(workers_.size());
  for (auto [why, workers] : workers_) {
    std::ranges::sort(workers);
    all.push_back(join(workers, ",") + ": " + why);  // all of them, as --workers takes them
  }
  return all;
}

void Complaints::tell_as_errors(Session& session) const {
  for (const std::string& line : lines()) session.error(line);
}

void Complaints::tell_as_warnings(Session& session) const {
  for (const std::string& line : lines()) session.warn(line);
}

}  // namespace hubtether::admin
