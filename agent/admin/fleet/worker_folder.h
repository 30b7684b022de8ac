// The folder in which `enroll` leaves a worker's files.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "hubtether/core/result.h"

namespace hubtether::admin {

// Creates it if need be. A slip of --out must not overwrite another worker's credentials, or someone else's files.
Result<> claim_folder(const std::filesystem::path& folder, const std::string& worker);

// From an earlier run, or empty. It stays good while its hub is down.
std::string earlier_token(const std::filesystem::path& folder, const std::string& hub);

// `files` is by path within the folder. Returns the paths that were written.
Result<std::vector<std::string>> write_folder(const std::filesystem::path& folder,
                                              std::map<std::string, std::string> files);

}  // namespace hubtether::admin
