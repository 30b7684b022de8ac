#include "hubtether/daemon/hand_in.h"

#include <algorithm>

#include "hubtether/core/gzip.h"
#include "hubtether/core/log.h"
#include "hubtether/engine/rescue.h"
#include "hubtether/report/forecast.h"

namespace hubtether::daemon {
namespace {

using hub::HandInPart;

std::string error_line(const std::string& message) { return dump({{"error", message}}) + "\n"; }

}  // namespace

HandIn::HandIn(std::deque<hub::Mailbox>& mailboxes, const Elector& elector, engine::Engine& engine,
               std::function<bool()> has_archive, Scope& parent)
    : mailboxes_(mailboxes), elector_(elector), engine_(engine), has_archive_(std::move(has_archive)), scope_(parent) {
  scope_.spawn(run());
}

const hub::Request* HandIn::asked_on(std::size_t hub) const {
  const auto& requests = mailboxes_[hub].requests();
  const auto found = std::ranges::find_if(requests, &hub::Request::is_rescue);
  return found == requests.end() || found->id == expired_ ? nullptr : &*found;
}

Task<> HandIn::run() {
  for (int failures = 0; !scope_.stopped();) {
    const auto stepped = co_await step();
    failures = stepped ? 0 : failures + 1;
    if (stepped) continue;
    log::debug("cannot hand sources in: " + stepped.error().message);
    co_await runtime::sleep(backoff(failures, 200ms, 10s), scope_.token());
  }
}

Task<Result<>> HandIn::step() {
  const Stop stop = scope_.token();
  const hub::Request* request = rescue_ ? asked_on(rescue_->hub) : nullptr;
  if (request == nullptr || request->id != rescue_->id) {
    rescue_.reset();
    const auto hub = elector_.decision().active;
    if (hub && asked_on(*hub) != nullptr) co_return co_await begin(*hub, *asked_on(*hub));
    co_await wake_.wait(stop);
  } else if (runtime::now() >= rescue_->expires) {
    // The command has died, or it would have removed both.
    const Rescue ended = *std::exchange(rescue_, std::nullopt);
    const auto removed = co_await mailboxes_[ended.hub].remove_outbox(stop);
    if (removed) expired_ = ended.id;
    co_return removed;
  } else if (const std::size_t part = request->part; part != rescue_->sent) {
    const std::size_t count = (rescue_->bytes.size() + HandInPart::size - 1) / HandInPart::size;
    const HandInPart asked{rescue_->id, part, count,
                           part < count ? rescue_->bytes.substr(part * HandInPart::size, HandInPart::size) : ""};
    if (auto sent = co_await mailboxes_[rescue_->hub].hand_in(asked, stop); !sent) co_return sent;
    rescue_->sent = part;
  } else {
    co_await wake_.wait(stop, rescue_->expires - runtime::now());
  }
  co_return Result<>();
}

Task<Result<>> HandIn::begin(std::size_t hub, hub::Request request) {
  const auto hub_time = co_await mailboxes_[hub].read_inbox(scope_.token());
  if (!hub_time) co_return fail(hub_time.error());
  const MonoTime expires = runtime::now() + (request.expires - *hub_time);
  std::string bytes;
  if (runtime::now() < expires) {
    log::info("handing in the sources that " + request.target + " has missed");
    bytes = gzip(co_await collect(request.target, expires));
  }
  rescue_ = {hub, request.id, std::move(bytes), expires};
  co_return Result<>();
}

bool HandIn::is_ready(std::size_t target) const {
  const plan::Planner& planner = engine_.planner();
  for (std::size_t rule = 0; rule < planner.view().rules.size(); ++rule) {
    if (planner.view().guard.proof_wanted(rule) > 0 && planner.view().cache_of(rule).state.whole()) return false;
    if (planner.view().caches.of_hub(target)[rule].state.loading()) return false;
  }
  return has_archive_() && engine_.archive().can_compare();
}

Task<std::string> HandIn::collect(std::string target, MonoTime deadline) {
  const auto& hubs = elector_.settings().hubs;
  const auto named = std::ranges::find(hubs, target, &election::Hub::name);
  if (named == hubs.end()) co_return error_line("its config has no hub " + target);
  const std::size_t hub = named - hubs.begin();
  const auto answers = [&] { return elector_.observation(hub).answer == election::Observation::Answer::record; };
  // The archive's own reviews come late, and wait for its writes.
  const auto is_current = [&] { return is_ready(hub) && !engine_.archive().review(); };
  while (answers() && !is_current() && runtime::now() < deadline && co_await runtime::sleep(50ms, scope_.token())) {
  }
  if (!answers())
    co_return error_line("it cannot read its record on " + target + ": " + elector_.decision().hubs[hub].detail);
  if (!is_current()) co_return error_line("it is still listing");

  std::string lines;
  if (const auto why = report::why_unreadable(engine_.planner().view(), hub)) lines += error_line(*why);
  bool is_full = false;
  const auto add = [&](const char* key, Json value) {
    const std::string line = dump({{key, std::move(value)}}) + "\n";
    is_full |= lines.size() + line.size() + 1024 > HandInPart::max_total;
    if (!is_full) lines += line;
    return !is_full;
  };
  engine::RescueSink sink{[&](const rules::Offer& offer) { return add("offer", offer.to_json()); },
                          [&](const rules::Loss& loss) { add("loss", {{"object", loss.object}, {"why", loss.why}}); }};
  const auto found = co_await engine::find_missed_sources(engine_, hub, std::move(sink), scope_.token());
  if (!found) lines += error_line(shorten(found.error().message, 600));
  if (is_full) lines += error_line("it has more than one rescue takes; run this command again for the rest");
  co_return lines;
}

}  // namespace hubtether::daemon
