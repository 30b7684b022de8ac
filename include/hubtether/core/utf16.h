#pragma once

#include <string>

#include "hubtether/core/result.h"

namespace hubtether {

// A file that starts with a UTF-16 byte order mark, as PowerShell writes them, in UTF-8. Any other is left as it is.
Result<std::string> decode_utf16(std::string file);

}  // namespace hubtether
