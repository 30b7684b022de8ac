#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "hubtether/core/result.h"

struct z_stream_s;

namespace hubtether {

enum class GzipFor { speed, size };
std::string gzip(std::string_view plain, GzipFor aim = GzipFor::speed);

// Gunzips data that comes in pieces, and holds none of it.
class Gunzipper {
 public:
  Gunzipper();
  ~Gunzipper();

  // An error of `take` ends it.
  Result<> feed(std::string_view compressed, const std::function<Result<>(std::string_view)>& take);
  bool finished() const { return finished_; }

 private:
  std::unique_ptr<z_stream_s> stream_;
  bool finished_ = false;
};

// Stops soon after the result has grown past `limit` bytes, so a caller tells that case by the result's size.
Result<std::string> gunzip(std::string_view compressed, std::size_t limit);

}  // namespace hubtether
