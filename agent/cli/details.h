// What `--help` and the man page say of a command beyond its options: what it decides, and its exit status.
#pragma once

#include <string>

namespace hubtether::cli {

// `command` is as it is typed, such as "fleet status". Ends in an empty line, unless there is nothing to say.
std::string details_of(const std::string& command);

}  // namespace hubtether::cli
