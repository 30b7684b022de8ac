// The files that -f names.
#pragma once

#include "hubtether/fleet/package.h"

namespace hubtether::cli {

// Each is a file or a pipe, `-` for standard input, or a folder: all of its YAML and JSON files, at any depth, by name.
Result<std::vector<fleet::InputFile>> read_input_files(const std::vector<std::string>& paths);

}  // namespace hubtether::cli
