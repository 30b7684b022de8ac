#include "response_body.h"

#include <fmt/core.h>

#include "hubtether/runtime/breather.h"

namespace hubtether::net {

void ResponseBody::begin(int status, bool gzipped) {
  begun_ = true;
  if (gzipped) gunzipper_.emplace();
  streaming_ = stream_ != nullptr && status == 200;
  if (streaming_ && stream_->opened) stream_->opened();
}

Result<> ResponseBody::feed(std::string_view piece) {
  if (!gunzipper_) return receive(piece);
  return gunzipper_->feed(piece, [this](std::string_view plain) { return receive(plain); });
}

Result<> ResponseBody::receive(std::string_view plain) {
  if (streaming_) return stream_->receive(plain);
  if (kept_.size() + plain.size() > max_message_size) {
    return fail(fmt::format("the answer is larger than the limit of {} MiB", max_message_size >> 20U));
  }
  if (auto made = budget_.make(kept_, plain.size()); !made) return fail("the answer", made.error());
  kept_ += plain;
  return {};
}

Task<Result<>> feed_gently(std::string bytes, std::function<Result<>(std::string_view)> feed) {
  constexpr std::size_t piece = 4096;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    while (runtime::is_taking_breather()) co_await runtime::yield();
    const runtime::LongStep step;
    if (auto fed = feed(std::string_view(bytes).substr(at, piece)); !fed) co_return fed;
  }
  co_return Result<>();
}

}  // namespace hubtether::net
