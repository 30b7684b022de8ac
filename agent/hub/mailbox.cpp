#include "hubtether/hub/mailbox.h"

#include "hubtether/core/mailbox.h"
#include "hubtether/core/marks.h"

namespace hubtether::hub {
namespace {

// An outage shows in the hub's verdict already.
std::string refusal_in(const Error& error) {
  return error.status / 100 == 4 && error.status != 410 && error.status != 429 ? error.message : "";
}

Result<> unless_gone(const Result<Json>& answer) {
  return answer || answer.error().fault == Fault::not_found ? Result<>() : fail(answer.error());
}

}  // namespace

Mailbox::Mailbox(Settings settings, kube::Client& client, std::function<void()> changed, Scope& parent)
    : settings_(std::move(settings)), client_(client), changed_(std::move(changed)), scope_(parent) {
  const kube::Query inbox{"v1", "ConfigMap", settings_.ns, "", mailbox::inbox_of(settings_.worker)};
  scope_.spawn(kube::watch(client_, inbox, *this, settings_.first_retry, scope_.token()));
  scope_.spawn(keep_holds());
}

const std::vector<Request>& Mailbox::requests() const {
  static const std::vector<Request> none;
  return objects().empty() ? none : objects().begin()->second;
}

void Mailbox::synced() {
  has_tried_ = true;
  inbox_error_.clear();
  holds_changed_.notify();
  changed_();
}

void Mailbox::interrupted(const Error& why) {
  has_tried_ = true;
  inbox_error_ = refusal_in(why);
  written_id_ = written_id_.empty() ? "" : "unknown";  // the hub may come back from a backup
  changed_();
}

Task<Result<WallTime>> Mailbox::read_inbox(Stop stop) {
  const std::string name = mailbox::inbox_of(settings_.worker);
  const Sequence asked = asking();
  kube::Remarks remarks;
  kube::Call call{
      .path = kube::config_maps.path(settings_.ns, name), .timeout = kube::patient_timeout, .remarks = &remarks};
  const auto inbox = co_await client_.call(std::move(call), std::move(stop));
  if (const auto read = unless_gone(inbox); !read) co_return fail(read.error());
  answered(asked, name, inbox.value_or(Json()));
  co_return remarks.date.value_or(runtime::wall_time());
}

void Mailbox::set_holds(std::string id, std::shared_ptr<const std::string> listing) {
  holds_id_ = std::move(id);
  listing_ = std::move(listing);
  holds_changed_.notify();
}

Task<Result<>> Mailbox::write_holds() {
  const std::string name = mailbox::holds_of(settings_.worker);
  kube::Call call{.method = "DELETE", .path = kube::config_maps.path(settings_.ns, name)};
  if (!holds_id_.empty()) {
    const Json holds = {{"apiVersion", "v1"},
                        {"kind", "ConfigMap"},
                        {"metadata", {{"name", name}}},
                        {"data", {{"id", holds_id_}}},
                        {"binaryData", {{mailbox::holds_key, base64_encode(*listing_)}}}};
    call = kube::apply_call(kube::config_maps, settings_.ns, holds, marks::field_manager);
  }
  call.timeout = 1min;
  call.accept = kube::only_metadata;
  const bool deletes = holds_id_.empty();
  const auto written = co_await client_.call(std::move(call), scope_.token());
  co_return deletes ? unless_gone(written) : written.map([](const Json&) {});
}

Task<> Mailbox::keep_holds() {
  const Stop stop = scope_.token();
  for (int failures = 0; !stop.stop_requested();) {
    if (holds_id_ == written_id_) {
      co_await holds_changed_.wait(stop);
      continue;
    }
    const std::string id = holds_id_;
    const auto written = co_await write_holds();
    holds_error_ = written ? "" : refusal_in(written.error());
    written_id_ = written ? id : "unknown";
    failures = written ? 0 : failures + 1;
    if (!written) co_await client_.recovered().wait(stop, runtime::jitter(500ms, backoff(failures, 500ms, 10s)));
  }
}

Task<Result<>> Mailbox::hand_in(HandInPart part, Stop stop) {
  kube::Call call{.method = "PATCH",
                  .path = kube::secrets.path(settings_.ns, mailbox::outbox_of(settings_.worker)),
                  .body = dump({{"data", part.data()}}),
                  .content_type = kube::merge_patch,
                  .timeout = 1min,
                  .secret = true,
                  .accept = kube::only_metadata};
  co_return unless_gone(co_await client_.call(std::move(call), std::move(stop)));
}

Task<Result<>> Mailbox::remove_outbox(Stop stop) {
  kube::Call call{.method = "DELETE",
                  .path = kube::secrets.path(settings_.ns, mailbox::outbox_of(settings_.worker)),
                  .secret = true};
  co_return unless_gone(co_await client_.call(std::move(call), std::move(stop)));
}

}  // namespace hubtether::hub
