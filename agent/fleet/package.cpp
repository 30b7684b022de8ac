#include "hubtether/fleet/package.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/gzip.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/object.h"

namespace hubtether::fleet {
namespace {

constexpr std::size_t max_stored_size = std::size_t{1} << 20;  // of a ConfigMap or a Secret
constexpr std::size_t max_mistakes = 10;

// Files are read in the order of their keys. A key holds only some characters, so the rest of a name is left out.
std::string key_for(std::size_t index, const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.'; });
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return fmt::format("{:05}-{}.gz", index + 1, name.substr(0, 100));
}

}  // namespace

Result<Package> Package::of_files(const std::vector<InputFile>& files) {
  Package package;
  for (const auto& [path, content] : files) {
    const std::string key = key_for(package.paths_.size(), path);
    package.files_[key] = base64_encode(path.ends_with(".gz") ? content : gzip(content, GzipFor::size));
    package.paths_[key] = path;
  }
  return outlined(std::move(package));
}

Result<Package> Package::of_stored(const Json& bundle) {
  const rules::Release release = rules::release_of(bundle).value_or(rules::Release());
  if (release.removal != Removal::none) return of_removal(release.removal);
  Package package;
  package.files_ = at(bundle, "binaryData");
  for (const auto& [key, value] : members(at(bundle, "data")))
    package.files_[key] = at(bundle, "kind") == "Secret" ? text(value) : base64_encode(text(value));
  for (const auto& [key, value] : members(package.files_)) package.paths_[key] = name_of(bundle) + ": " + key;
  return outlined(std::move(package));
}

Package Package::of_removal(Removal removal) {
  Package package;
  package.removal_ = removal;
  return package;
}

Result<Package> Package::outlined(Package package) {
  auto outline = rules::Outline::of(package.bundle("ConfigMap"));
  if (!outline) return fail(package.by_path(outline.error().message));
  package.outline_ = std::move(*outline);
  if (package.size() <= max_stored_size) return package;
  return fail(
      fmt::format("compressed, the files take {} KiB, and a bundle holds 1 MiB; ship some as another application",
                  (package.size() + 1023) >> 10U));
}

std::string Package::by_path(const std::string& message) const {
  const std::string key = message.substr(0, message.find(':'));
  return paths_.contains(key) ? paths_.at(key) + message.substr(key.size()) : message;
}

std::string Package::digest() const {
  return (outline_ ? outline_->digest : Digest::of(dump(bundle("ConfigMap")))).hex();
}

std::size_t Package::size() const {
  std::size_t bytes = 0;
  for (const auto& [key, value] : members(files_)) bytes += text(value).size() / 4 * 3;
  return bytes;
}

Json Package::bundle(const std::string& kind) const {
  Json bundle = {{"apiVersion", "v1"}, {"kind", kind}};
  if (removal_ == Removal::none) {
    bundle[kind == "Secret" ? "data" : "binaryData"] = files_;
  } else {
    bundle["metadata"]["annotations"][marks::deleted] = removal_ == Removal::cascading ? "cascading" : "true";
  }
  return bundle;
}

Result<std::vector<rules::Desired>> Package::objects_for(const Recipient& worker, const BundleRule& rule) const {
  if (!outline_) return std::vector<rules::Desired>();
  Json named = bundle(rule.kind());
  named["metadata"]["name"] = "preview";
  rules::SourceResult result =
      rules::preview(named, rule.options_for(worker.name), worker.record->profile(worker.name));
  if (!result.error.empty()) return fail(by_path(result.error));
  if (result.objects.empty()) return fail("it has only Helm hooks that are left out");
  return std::move(result.objects);
}

std::vector<std::string> Package::mistakes_for(const Recipients& workers, const BundleRule& rule,
                                               const config::Config& config) const {
  if (!outline_) return {};
  std::map<std::string, std::vector<std::string>> whose;  // by mistake
  for (const Recipient* worker : workers) {
    const rules::BundleOptions options = rule.options_for(worker->name);
    const StoredRecord& own = *worker->record;
    Result<> checked = outline_->check(options, own.profile(worker->name));
    std::string where;
    for (const auto& [hub, record] : worker->member->records) {
      if (!checked || (record.labels == own.labels && record.values == own.values)) continue;
      checked = outline_->check(options, record.profile(worker->name));
      where = " on " + config.hubs[hub].name;
    }
    if (!checked) whose[by_path(checked.error().message)].push_back(worker->name + where);
  }
  std::vector<std::string> mistakes;
  for (const auto& [mistake, names] : whose | std::views::take(max_mistakes))
    mistakes.push_back(fmt::format("{} (for {})", mistake, some_of(names)));
  return mistakes;
}

}  // namespace hubtether::fleet
