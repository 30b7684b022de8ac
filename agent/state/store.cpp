#include "hubtether/state/store.h"

#include <fmt/core.h>

#include "hubtether/kube/list.h"

namespace hubtether::state {
namespace {

constexpr const char* state_key = "state.json";
constexpr const char* listing_key = "holds.json.gz";
constexpr std::size_t max_data_size = (std::size_t{1} << 20) - 1024;

Json config_map_of(State state) {
  const std::string encoded = encode(state);
  Json object = {{"apiVersion", "v1"},
                 {"kind", "ConfigMap"},
                 {"metadata", {{"name", StateStore::name}}},
                 {"data", {{state_key, encoded}}}};
  if (state.listing.empty()) return object;
  const std::size_t room = max_data_size - std::min(max_data_size, encoded.size());
  object["binaryData"][listing_key] = base64_encode(encode(std::move(state.listing), room));
  return object;
}

Digest digest_of(const Json& config_map) { return Digest::of(text_at(config_map, "data", state_key)); }

}  // namespace

Task<Result<State>> StateStore::load(Stop stop) {
  const Sequence asked = asking();
  const auto stored = co_await worker_.call(
      {.path = kube::config_maps.path(ns_, name), .timeout = kube::patient_timeout, .own = true}, stop);
  version_.clear();
  if (!stored && stored.error().fault == Fault::not_found) co_return State{};
  const std::string what = fmt::format("the state in ConfigMap {}/{}", ns_, name);
  if (!stored) co_return fail("cannot read " + what, stored.error());
  answered(asked, name, *stored);
  version_ = version_of(*stored);
  auto state = decode(text_at(*stored, "data", state_key));
  if (!state) {
    co_return fail(
        fmt::format("{} {}; restore it, or delete it to forget the claims and holds", what, state.error().message));
  }
  if (const Json& listing = at(*stored, "binaryData", listing_key); !listing.is_null()) {
    state->listing = decode_listing(base64_decode(text(listing)).value_or(""));
  }
  co_return state;
}

Task<> StateStore::watch_for_deletion(std::function<void()> deleted, Stop stop) {
  deleted_ = std::move(deleted);
  return kube::watch(worker_, query(), *this, kube::local_retry, std::move(stop));
}

void StateStore::updated() {
  if (!exists() || find(name) != nullptr) return;
  version_.clear();
  if (deleted_) deleted_();
}

// True if that is what the server has. The next save then goes on from it.
Task<Result<bool>> StateStore::find_unanswered_save(Duration timeout, Stop stop) {
  bool found = false;
  const auto compare = [&](const Json& stored) {
    found = unanswered_.contains(digest_of(stored));
    if (found) version_ = version_of(stored);
    return Result<>();
  };
  const kube::ListOptions at_once{.page_timeout = timeout, .urgent = true};
  const auto listed = co_await kube::list(worker_, kube::config_maps, query(), compare, stop, at_once);
  if (found) unanswered_.clear();
  co_return listed.map([&](const std::string&) { return found; });
}

Task<Result<>> StateStore::save(State state, std::function<bool()> permitted, Duration timeout, Stop stop) {
  const Json object = config_map_of(std::move(state));
  Result<> saved = co_await write(object, permitted, timeout, stop);
  if (!saved && saved.error().status == 409 && !unanswered_.empty()) {
    const auto was_own = co_await find_unanswered_save(timeout, stop);
    if (!was_own) saved = fail(was_own.error());
    if (was_own.value_or(false)) saved = co_await write(object, permitted, timeout, stop);
  }
  co_return saved ? saved : fail(fmt::format("cannot store the state in ConfigMap {}/{}", ns_, name), saved.error());
}

Task<Result<>> StateStore::write(Json object, std::function<bool()> permitted, Duration timeout, Stop stop) {
  const bool exists = this->exists();
  const Sequence asked = asking();
  if (exists) object["metadata"]["resourceVersion"] = version_;
  const auto stored = co_await worker_.call({.method = exists ? "PUT" : "POST",
                                             .path = kube::config_maps.path(ns_, exists ? name : ""),
                                             .body = dump(object),
                                             .timeout = timeout,
                                             .permitted = std::move(permitted),
                                             .accept = kube::only_metadata,
                                             .own = true},
                                            stop);
  if (!stored && stored.error().fault == Fault::not_found) version_.clear();
  if (!stored && (stored.error().status == 0 || stored.error().status >= 500)) unanswered_.insert(digest_of(object));
  if (!stored) co_return fail(stored.error());
  unanswered_.clear();
  version_ = version_of(*stored);
  answered(asked, name, *stored);
  updated();  // the watch may already have shown its deletion
  co_return Result<>();
}

}  // namespace hubtether::state
