#include "hand_ins.h"

#include <fmt/core.h>

#include "hubtether/core/gzip.h"
#include "hubtether/core/mailbox.h"
#include "hubtether/kube/watcher.h"
#include "hubtether/rbac/manifests.h"
#include "hubtether/rules/sources.h"

namespace hubtether::admin {
namespace {

using hub::HandInPart;

class Collection final : kube::WatchHandler {
 public:
  Collection(FleetSession& session, std::size_t target, Duration timeout, TakeHandIn take, Complaints& errors)
      : session_(session), target_(target), timeout_(timeout), take_(std::move(take)), errors_(errors) {}

  Task<> run(std::vector<std::string> workers) {
    Scope watches(session_.scope);
    const std::string shared = session_.file.shared_namespace();
    const kube::Query outboxes{"v1", "Secret", shared.empty() ? "" : mailbox::namespace_beside(shared),
                               marks::outbox_label};
    for (const std::size_t hub : session_.hubs_ending_with(0))
      watches.spawn(kube::watch(session_.hubs[hub].client(), outboxes, *this, 500ms, watches.token()));
    co_await in_parallel(workers.size(), workers_at_once, [&](std::size_t each) { return ask(workers[each]); });
    const std::size_t all = transfers_.size();
    for (const MonoTime deadline = runtime::now() + timeout_; !transfers_.empty() && runtime::now() < deadline;) {
      session_.tell(Notice::progress, fmt::format("{} of {} have handed in", all - transfers_.size(), all));
      if (arrived_.empty()) co_await has_arrived_.wait({}, deadline - runtime::now());
      const std::vector<std::string> arrived = std::exchange(arrived_, {});
      co_await in_parallel(arrived.size(), workers_at_once, [&](std::size_t each) { return go_on(arrived[each]); });
    }
    session_.tell(Notice::progress, "");
    co_await watches.close();
    const auto late = std::views::keys(transfers_);
    workers.assign(late.begin(), late.end());
    for (const std::string& worker : workers) errors_.add(worker, "no answer within " + format_duration(timeout_));
    co_await in_parallel(workers.size(), workers_at_once, [&](std::size_t each) { return end(workers[each]); });
  }

 private:
  struct Transfer {
    std::size_t hub = 0;
    hub::Request request;
    std::string bytes;
    std::optional<std::size_t> count;  // once the part that was asked for is in
  };

  Json outbox_of(const std::string& worker) const {
    return rbac::manifest("v1", "Secret", mailbox_of(session_, worker), mailbox::outbox_of(worker));
  }

  Task<> ask(std::string worker) {
    const fleet::Member& member = session_.roster.member(worker);
    const std::size_t hub = listening_hub(session_, worker);
    std::string obstacle = member.why_silent().empty() ? co_await why_no_mailbox(session_, worker, hub)
                                                       : "it is silent; run this command again when it is back";
    Json outbox = outbox_of(worker);
    // A rescue that was interrupted may have left one, and a worker that is off cannot remove it.
    if (!obstacle.empty() && session_.is_up(hub)) co_await session_.hubs[hub].remove(outbox);
    if (!obstacle.empty()) co_return errors_.add(worker, obstacle);
    outbox["metadata"]["labels"][marks::outbox_label] = "true";
    auto asked = co_await session_.hubs[hub].apply(outbox);
    const hub::Request& request = (transfers_[worker] = {hub, rescue_request(worker, hub)}).request;
    if (asked) asked = co_await post(session_, worker, hub, request);
    if (asked) co_return;
    errors_.add(worker, asked.error().message);
    co_await end(worker);
  }

  // It outlasts the wait by a little, as the hub's clock is known only to the second.
  hub::Request rescue_request(const std::string& worker, std::size_t hub) const {
    hub::Request request = new_request(session_, worker, hub, "rescue", timeout_ + 5s);
    request.target = session_.hubs[target_].name();
    return request;
  }

  void listed(Json secret) override {
    const std::string worker = name_of(secret).substr(0, name_of(secret).rfind('.'));
    const auto transfer = transfers_.find(worker);
    if (transfer == transfers_.end() || rules::SourceRef::of(secret) != rules::SourceRef::of(outbox_of(worker))) return;
    const HandInPart part = HandInPart::in(secret);
    auto& [hub, request, bytes, count] = transfer->second;
    if (count || part.request != request.id || part.index != request.part) return;
    bytes += part.bytes;
    count = part.count;
    arrived_.push_back(worker);
    has_arrived_.notify();
  }

  void changed(Json secret, bool deleted) override {
    if (!deleted) listed(std::move(secret));
  }

  Task<> go_on(std::string worker) {
    if (!transfers_.contains(worker)) co_return;
    Transfer& transfer = transfers_.at(worker);
    Result<std::string> lines = fail("it has handed in more than a worker may");
    if (transfer.request.part + 1 >= *transfer.count) {
      lines = gunzip(std::exchange(transfer.bytes, {}), HandInPart::max_total);
    } else if (transfer.bytes.size() < HandInPart::max_total) {
      ++transfer.request.part;
      transfer.count.reset();
      const auto asked = co_await post(session_, worker, transfer.hub, transfer.request);
      if (asked) co_return;
      lines = fail(asked.error());
    }
    co_await end(worker);
    if (!lines) co_return errors_.add(worker, "what it handed in cannot be read: " + lines.error().message);
    co_await take_(worker, std::move(*lines));
  }

  // The request stays if the outbox does, so that the worker removes that when the request expires.
  Task<> end(std::string worker) {
    const Transfer transfer = std::move(transfers_.extract(worker).mapped());
    const auto removed = co_await session_.hubs[transfer.hub].remove(outbox_of(worker));
    if (!removed) co_return errors_.add(worker, removed.error().message);
    co_await withdraw(session_, worker, transfer.hub, transfer.request);
  }

  FleetSession& session_;
  const std::size_t target_;
  const Duration timeout_;
  const TakeHandIn take_;
  Complaints& errors_;
  std::map<std::string, Transfer> transfers_;  // by worker, while it is under way
  std::vector<std::string> arrived_;
  Signal has_arrived_;
};

}  // namespace

Task<> collect_hand_ins(FleetSession& session, std::size_t target, std::vector<std::string> workers, Duration timeout,
                        TakeHandIn take, Complaints& errors) {
  co_await Collection(session, target, timeout, std::move(take), errors).run(std::move(workers));
}

}  // namespace hubtether::admin
