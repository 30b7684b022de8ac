// What one revision holds: files of manifests, ready to be stored, and checked for the workers. Pure.
#pragma once

#include "hubtether/fleet/history.h"

namespace hubtether::fleet {

struct InputFile {
  std::string path, content;  // gzipped, if the path ends in .gz
};

class Package {
 public:
  // Each error names a file and a line.
  static Result<Package> of_files(const std::vector<InputFile>& files);
  static Result<Package> of_stored(const Json& bundle);
  static Package of_removal(Removal removal);

  Removal removal() const { return removal_; }
  std::string digest() const;
  std::size_t size() const;  // as stored, in bytes
  std::string lookalike() const { return outline_ ? by_path(outline_->lookalike) : ""; }

  // By the worker's record on each hub, as any of them may be followed next. One text for each different mistake.
  std::vector<std::string> mistakes_for(const Recipients& workers, const BundleRule& rule,
                                        const config::Config& config) const;
  // The objects of one worker.
  Result<std::vector<rules::Desired>> objects_for(const Recipient& worker, const BundleRule& rule) const;

  Json bundle(const std::string& kind) const;  // without a name

 private:
  static Result<Package> outlined(Package package);
  std::string by_path(const std::string& message) const;  // which starts with a key

  Json files_;                                // by key, in base64
  std::map<std::string, std::string> paths_;  // by key
  std::optional<rules::Outline> outline_;
  Removal removal_ = Removal::none;
};

}  // namespace hubtether::fleet
