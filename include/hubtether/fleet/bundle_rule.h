// A bundle rule of the fleet file, as the commands for applications see it. Pure.
#pragma once

#include "hubtether/core/selector.h"
#include "hubtether/fleet/fleet_file.h"

namespace hubtether::fleet {

class BundleRule {
 public:
  static std::vector<BundleRule> all_in(const FleetFile& file);

  const std::string& name() const { return name_; }
  const std::string& kind() const { return of_x_.kind; }
  bool is_shared() const { return of_x_.ns == of_y_.ns; }  // else each worker has a namespace, and gets a copy

  std::string namespace_for(const std::string& worker) const;
  rules::BundleOptions options_for(const std::string& worker) const;
  // What a bundle needs for that worker's agent to see it.
  Result<Labels> labels_for(const std::string& worker) const;

 private:
  std::string name_;
  // For workers of those names. They differ just where the file says ${worker}, so it need not be parsed for each.
  rules::BundleOptions of_x_, of_y_;
};

// That of --rule; else the one that has the application already; else the one with a shared namespace, or the only one.
// The error is one of usage.
Result<BundleRule> choose_rule(const std::vector<BundleRule>& rules, const std::string& named,
                               const std::set<std::string>& having_app);

}  // namespace hubtether::fleet
