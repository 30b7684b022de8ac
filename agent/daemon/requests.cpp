#include "hubtether/daemon/requests.h"

#include <algorithm>

#include "hubtether/core/log.h"
#include "hubtether/rules/objects.h"
#include "hubtether/state/request.h"

namespace hubtether::daemon {
namespace {

constexpr Duration kept_for_audit = 24h;
constexpr std::size_t max_outcomes = 200;  // beyond this, only its annotation marks a request as done

Json status_of(const RequestOutcome& outcome) {
  Json conditions;
  const auto add = [&](const char* type, bool status, const std::string& reason, const std::string& message) {
    rules::set_condition(
        conditions,
        {{"type", type}, {"status", status ? "True" : "False"}, {"reason", reason}, {"message", shorten(message, 400)}},
        runtime::wall_time());
  };
  add("Valid", outcome.valid, outcome.valid ? "Accepted" : outcome.reason, outcome.valid ? "" : outcome.message);
  add("Executed", outcome.executed, outcome.valid ? outcome.reason : "Invalid", outcome.message);
  return {{"conditions", conditions}};
}

std::optional<WallTime> finished_at(const Json& status) {
  const auto& conditions = elements(at(status, "conditions"));
  return conditions.empty() ? std::nullopt : parse_time(text_at(conditions.back(), "lastTransitionTime"));
}

}  // namespace

Requests::Requests(kube::Client& worker, std::string ns, std::map<std::string, Json>& outcomes, Callbacks callbacks,
                   Scope& parent)
    : worker_(worker), ns_(std::move(ns)), outcomes_(outcomes), callbacks_(std::move(callbacks)), scope_(parent) {
  scope_.spawn(
      kube::watch(worker_, {"v1", "ConfigMap", ns_, state::request_label}, *this, kube::local_retry, scope_.token()));
  scope_.spawn(maintain());
}

Task<> Requests::catch_up(Stop stop) {
  const MonoTime deadline = runtime::now() + 5s;
  while (!tried_ && !stop.stop_requested() && runtime::now() < deadline)
    co_await wake_.wait(stop, deadline - runtime::now());
}

StoredRequest Requests::convert(const Json& object) {
  StoredRequest stored{
      .name = name_of(object), .uid = uid_of(object), .predates_watch = !current_, .arrival = ++arrivals_};
  if (const StoredRequest* before = find(stored.name); current_ && before != nullptr && before->uid == stored.uid) {
    stored.predates_watch = before->predates_watch;
    stored.arrival = before->arrival;
  }
  stored.request = {text_at(object, "metadata", "labels", state::request_label), text_at(object, "data", "hub"),
                    text_at(object, "data", "for"), text_at(object, "data", "holds")};
  stored.created = parse_time(text_at(object, "metadata", "creationTimestamp")).value_or(runtime::wall_time());
  stored.by_command = text_at(object, "metadata", "annotations", state::request_by_command) == "true";
  const Json status = parse_json(text_at(object, "metadata", "annotations", state::request_status)).value_or(Json());
  stored.status = finished_at(status) ? status : Json();
  if (!stored.status.is_null()) stored.request = {};  // it may be large, and stays for a day
  return stored;
}

void Requests::synced() {
  current_ = tried_ = true;
  execute_new();
  wake_.notify();
}

void Requests::interrupted(const Error& why) {
  if ((current_ || !tried_) && !kube::is_routine(why)) log::warn("cannot see the operator's requests: " + why.message);
  current_ = false;
  tried_ = true;
  wake_.notify();
}

void Requests::execute_new() {
  std::vector<const StoredRequest*> waiting;
  std::map<std::string, const StoredRequest*> by_uid;
  for (const auto& [name, stored] : objects()) {
    by_uid[stored.uid] = &stored;
    if (stored.status.is_null() && !outcomes_.contains(stored.uid)) waiting.push_back(&stored);
  }
  std::ranges::sort(waiting, {},
                    [](const StoredRequest* stored) { return std::pair(stored->created, stored->arrival); });
  for (const StoredRequest* stored : waiting) {
    Request request = stored->request;
    if (stored->predates_watch) request.age = std::max<Duration>(runtime::wall_time() - stored->created - 1s, 0s);
    const auto outcome = callbacks_.execute(request);
    if (!outcome) continue;
    callbacks_.concluded(stored->name, *outcome);
    // A request that lost its label may get it back, so its outcome is kept for as long as requests are.
    std::erase_if(outcomes_, [&](const auto& old) {
      const auto shown = by_uid.find(old.first);
      const bool gone = shown == by_uid.end();
      return (gone && runtime::wall_time() - finished_at(old.second).value_or(WallTime{}) > kept_for_audit) ||
             (outcomes_.size() >= max_outcomes && (gone || !shown->second->status.is_null()));
    });
    outcomes_[stored->uid] = status_of(*outcome);
    callbacks_.state_changed();
  }
}

// Annotates a request with its outcome, or deletes a command's that has had the annotation for a day.
Task<Result<>> Requests::write(const StoredRequest& stored) {
  kube::Call call{.path = kube::config_maps.path(ns_, stored.name),
                  .timeout = kube::patient_timeout,
                  .permitted = callbacks_.permitted};
  if (stored.status.is_null()) {
    call.method = "PATCH";
    call.content_type = kube::merge_patch;
    call.body =
        dump({{"metadata",
               {{"uid", stored.uid}, {"annotations", {{state::request_status, dump(outcomes_.at(stored.uid))}}}}}});
  } else {
    call.method = "DELETE";
    call.body = dump({{"preconditions", {{"uid", stored.uid}}}});
  }
  const Sequence asked = asking();
  const auto written = co_await worker_.call(std::move(call), scope_.token());
  if (written) {
    const bool remains = stored.status.is_null() && !at(*written, "metadata", "labels", state::request_label).is_null();
    answered(asked, stored.name, remains ? *written : Json());
  }
  co_return written.map([](const Json&) {});
}

Task<> Requests::maintain() {
  while (!scope_.stopped()) {
    if (current_) execute_new();
    const auto next = std::ranges::find_if(objects(), [&](const auto& each) {
      const StoredRequest& stored = each.second;
      if (stored.status.is_null()) return outcomes_.contains(stored.uid) && callbacks_.state_stored();
      return stored.by_command && runtime::wall_time() - *finished_at(stored.status) > kept_for_audit;
    });
    if (!current_ || next == objects().end()) {
      co_await wake_.wait(scope_.token(), 10min);
    } else if (const auto written = co_await write(StoredRequest(next->second)); !written) {
      log::debug("cannot update a request: " + written.error().message);
      co_await wake_.wait(scope_.token(), 5s);
    }
  }
}

}  // namespace hubtether::daemon
