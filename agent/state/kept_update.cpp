#include "hubtether/state/kept_update.h"

#include "hubtether/core/text.h"
#include "hubtether/state/tokens.h"

namespace hubtether::state {

constexpr const char* update_entry = "_update";  // no hub can have this name

KeptUpdate update_in(const Json& secret) {
  const Json json = parse_json(base64_decode(text_at(secret, "data", update_entry)).value_or("")).value_or(Json());
  return {Update::from_json(json), text_at(json, "hub"), parse_time(text_at(json, "takenAt")).value_or(WallTime{})};
}

Task<Result<Json>> store_update(kube::Client& worker, std::string ns, KeptUpdate kept, std::function<bool()> permitted,
                                Stop stop) {
  Json json = kept.update.to_json();
  json.update({{"hub", kept.hub}, {"takenAt", format_time(kept.taken_at)}});
  kube::Call call = store_call(ns, update_entry, dump(json));
  call.permitted = std::move(permitted);
  co_return co_await worker.call(std::move(call), std::move(stop));
}

}  // namespace hubtether::state
