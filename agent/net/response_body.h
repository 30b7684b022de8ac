// The body of one response, in either version of HTTP: it is gunzipped, and then streamed or kept within the limits.
#pragma once

#include "hubtether/core/gzip.h"
#include "hubtether/net/memory_budget.h"
#include "hubtether/net/transport.h"

namespace hubtether::net {

class ResponseBody {
 public:
  // With a `stream`, which must outlive this, the body of a 200 goes there as it arrives.
  explicit ResponseBody(const Stream* stream) : stream_(stream) {}

  void begin(int status, bool gzipped);  // the headers have arrived
  bool begun() const { return begun_; }
  bool streaming() const { return streaming_; }

  Result<> feed(std::string_view piece);
  std::string take() { return std::move(kept_); }

 private:
  Result<> receive(std::string_view plain);

  const Stream* stream_;
  bool begun_ = false, streaming_ = false;
  std::optional<Gunzipper> gunzipper_;
  MemoryBudget budget_;
  std::string kept_;
};

// Feeds a stream's bytes in small pieces, as a few KiB of gzip can hold many large objects.
Task<Result<>> feed_gently(std::string bytes, std::function<Result<>(std::string_view)> feed);

}  // namespace hubtether::net
