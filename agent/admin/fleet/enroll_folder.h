// The folder that gets one worker's files from `fleet enroll`.
#pragma once

#include <filesystem>

#include "hubtether/fleet/enrollment.h"

namespace hubtether::admin {

class WorkerFolder {
 public:
  WorkerFolder(std::filesystem::path path, const config::Config& config) : path_(std::move(path)), config_(config) {}

  // Creates it if need be. A slip of --out must not overwrite another worker's credentials, or someone else's files.
  Result<> claim(bool hubs_only) const;

  bool has_earlier_files() const;
  std::string earlier_token(const std::string& hub) const;  // or empty; it stays good while its hub is down

  // `files` is by path within the folder. What an earlier run wrote and is now out of date goes. Returns the paths.
  Result<std::vector<std::string>> write(std::map<std::string, std::string> files, bool replaces) const;

  const std::filesystem::path& path() const { return path_; }

 private:
  Json read(const char* name) const;
  bool is_generated(const char* name) const;

  std::filesystem::path path_;
  const config::Config& config_;
};

}  // namespace hubtether::admin
