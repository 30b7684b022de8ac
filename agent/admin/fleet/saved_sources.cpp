#include "saved_sources.h"

#include "hubtether/core/file.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/attributes.h"
#include "hubtether/rbac/manifests.h"
#include "source_writer.h"

namespace hubtether::admin {
namespace {

Task<> fetch_document(Cluster& hub, const SourceToSave& wanted, std::string& document, Result<>& outcome) {
  const auto source = co_await read_source(hub, wanted.source);
  if (!source) outcome = fail(wanted.source.str(), source.error());
  if (!source || source->is_null()) co_return;
  const auto& [api_version, kind, ns, name] = wanted.source;
  const Json manifest =
      wanted.is_record ? with_attributes(rbac::manifest(api_version, kind, ns, name), fleet::attributes_of(*source), {})
                       : rules::authored_part(*source);
  document = "---\n" + to_yaml(manifest);
}

}  // namespace

Task<std::optional<std::string>> save_sources(Session& session, std::size_t hub, std::vector<SourceToSave> sources,
                                              std::string fleet_file) {
  const std::string& name = session.hubs[hub].name();
  std::vector<std::string> documents(sources.size());
  Result<> outcome;
  co_await in_parallel(sources.size(), sources_at_once, [&](std::size_t each) {
    return fetch_document(session.hubs[hub], sources[each], documents[each], outcome);
  });
  const std::string text = join(documents, "");
  if (outcome && text.empty()) co_return "";
  std::string stamp = format_time(runtime::wall_time(), 3);
  std::erase_if(stamp, [](char each) { return each == ':' || each == '-'; });
  const std::string path = beside(fleet_file, name + "-" + stamp + ".yaml");
  if (outcome)
    outcome = replace_file(path, "# What " + name + " had before hubtether replaced it. It may hold Secrets.\n" + text);
  if (!outcome) {
    session.error("nothing was changed, as what " + name + " has cannot be saved: " + outcome.error().message);
    co_return std::nullopt;
  }
  session.tell(Notice::step, "saved what " + name + " had in " + path);
  co_return path;
}

}  // namespace hubtether::admin
