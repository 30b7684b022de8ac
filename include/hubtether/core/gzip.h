#pragma once

#include <string>
#include <string_view>

#include "hubtether/core/result.h"

namespace hubtether {

std::string gzip(std::string_view plain);

// Stops soon after the result has grown past `limit` bytes, so a caller tells that case by the result's size.
Result<std::string> gunzip(std::string_view compressed, std::size_t limit);

}  // namespace hubtether
