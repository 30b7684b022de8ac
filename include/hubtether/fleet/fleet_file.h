// The one file that describes a fleet: an agent's config without `cluster.name` and without credentials.
#pragma once

#include "hubtether/config/config.h"

namespace hubtether::fleet {

inline constexpr const char* default_path = "fleet.yaml";

// Whose controller, if any, keeps the records.
enum class HubKind { plain, kubeslice, hive };

class FleetFile {
 public:
  // Errors read as those of a config.
  static Result<FleetFile> parse(std::string path, std::string text);
  static Result<FleetFile> load(const std::string& path);
  // Whether it names no record and no credential, whatever else is wrong with it.
  static bool resembles(const std::string& path);

  // Of any worker. Only what does not depend on its name can be taken from it.
  const config::Config& common() const { return common_; }
  HubKind hub_kind() const;

  Result<config::Config> config_for(const std::string& worker) const;  // without credentials
  Json document_for(const std::string& worker) const;                  // the same, as the file words it

  // Of a worker's record and report.
  std::string namespace_for(const std::string& worker) const { return config::with_worker(namespace_, worker); }
  std::string shared_namespace() const;  // empty if each worker has its own

  // The value of the label on what `enroll` makes. Two fleets on one hub may each have a worker of some name.
  std::string enrollment_of(const std::string& worker) const;

 private:
  std::string path_, text_, namespace_;
  config::Config common_;
};

}  // namespace hubtether::fleet
