#include "worker_folder.h"

#include "hubtether/core/file.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/worker_files.h"

namespace hubtether::admin {

Result<> claim_folder(const std::filesystem::path& folder, const std::string& worker) {
  if (auto made = make_private_folder(folder); !made) return made;
  const auto read = [&](const char* name) { return read_file(folder / name).and_then(parse_yaml).value_or(Json()); };
  const Json config = read(fleet::config_file), values = read(fleet::values_file);
  // The config that a package installs has no `cluster` yet.
  if (config.contains("cluster") && text_at(config, "cluster", "name") != worker)
    return fail((folder / fleet::config_file).string() + " is not " + worker + "'s config; give another --out");
  if (!values.is_null() && text_at(values, "config", "cluster", "name") != worker)
    return fail((folder / fleet::values_file).string() + " does not hold " + worker + "'s values; give another --out");
  return {};
}

std::string earlier_token(const std::filesystem::path& folder, const std::string& hub) {
  return std::string(trim(read_file(folder / fleet::token_file(hub)).value_or("")));
}

// The config comes last, so a running agent that reloads it finds the files that it names.
Result<std::vector<std::string>> write_folder(const std::filesystem::path& folder,
                                              std::map<std::string, std::string> files) {
  const auto config = files.extract(fleet::config_file);
  std::vector<std::pair<std::string, std::string>> in_order(files.begin(), files.end());
  in_order.emplace_back(config.key(), config.mapped());
  std::vector<std::string> paths;
  for (const auto& [name, content] : in_order) {
    const std::filesystem::path path = folder / name;
    if (const auto made = make_private_folder(path.parent_path()); !made) return fail(made.error());
    if (const auto written = replace_file(path, content); !written) return fail(written.error());
    paths.push_back(path);
  }
  return paths;
}

}  // namespace hubtether::admin
