#include "enroll_folder.h"

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"

namespace hubtether::admin {

Json WorkerFolder::read(const char* name) const {
  return read_file(path_ / name).and_then(parse_yaml).value_or(Json());
}

bool WorkerFolder::is_generated(const char* name) const {
  return fleet::is_generated(read_file(path_ / name).value_or(""));
}

Result<> WorkerFolder::claim(bool hubs_only) const {
  if (auto made = make_private_folder(path_); !made) return made;
  const std::string& worker = config_.record.name;
  const auto refuse = [this](const char* name, const std::string& why) {
    return fail((path_ / name).string() + " " + why + "; give another --out");
  };
  const Json config = read(fleet::config_file), values = read(fleet::values_file);
  // The config that a package installs has no `cluster` yet.
  if (config.contains("cluster") && text_at(config, "cluster", "name") != worker)
    return refuse(fleet::config_file, "is not " + worker + "'s config");
  if (!values.is_null() && text_at(values, "config", "cluster", "name") != worker)
    return refuse(fleet::values_file, "does not hold " + worker + "'s values");
  for (const char* name : {fleet::manifests_file, fleet::kubeconfig_script}) {
    if (hubs_only && stamp_of(path_ / name) != FileStamp{} && !is_generated(name))
      return refuse(name, "was not written by this command");
  }
  return {};
}

// Another fleet may have a worker of the same name.
bool WorkerFolder::has_earlier_files() const {
  const Json config = read(fleet::config_file);
  const auto has_token = [this](const config::Hub& hub) { return !earlier_token(hub.name).empty(); };
  return text_at(config, "cluster", "name") == config_.record.name &&
         text_at(config, "cluster", "namespace") == config_.record.ns && std::ranges::any_of(config_.hubs, has_token);
}

std::string WorkerFolder::earlier_token(const std::string& hub) const {
  return std::string(trim(read_file(path_ / fleet::token_file(hub)).value_or("")));
}

Result<std::vector<std::string>> WorkerFolder::write(std::map<std::string, std::string> files, bool replaces) const {
  std::set<std::string> earlier;  // a credential that is not handed on may be the replaced cluster's
  for (const config::Hub& hub : config_.hubs) earlier.insert(fleet::token_file(hub.name));
  if (replaces) earlier.insert(fleet::kubeconfig_file);
  for (const char* name : {fleet::manifests_file, fleet::kubeconfig_script}) {
    if (is_generated(name)) earlier.insert(name);
  }
  for (const std::string& name : earlier) {
    std::error_code error;
    if (!files.contains(name)) std::filesystem::remove(path_ / name, error);
    if (error) return fail("cannot remove " + (path_ / name).string() + ": " + error.message());
  }

  // The config comes last, so a running agent that reloads it finds the files that it names.
  const auto config = files.extract(fleet::config_file);
  std::vector<std::pair<std::string, std::string>> in_order(files.begin(), files.end());
  in_order.emplace_back(config.key(), config.mapped());
  std::vector<std::string> paths;
  for (const auto& [name, content] : in_order) {
    const std::filesystem::path path = path_ / name;
    if (const auto made = make_private_folder(path.parent_path()); !made) return fail(made.error());
    if (const auto written = replace_file(path, content); !written) return fail(written.error());
    paths.push_back(path);
  }
  return paths;
}

}  // namespace hubtether::admin
