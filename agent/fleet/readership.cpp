#include "hubtether/fleet/readership.h"

#include <algorithm>

#include "hubtether/core/marks.h"

namespace hubtether::fleet {
namespace {

using As = Readership::As;

struct SourceSpec {
  std::string rule;
  As as;
  rules::WatchSpec spec;
};

// KubeSlice's kinds are left to its own mirror.
std::vector<SourceSpec> source_specs(const config::Config& config) {
  using Type = config::SyncRule::Type;
  const std::vector<rules::Rule> built = config.build_rules();
  std::vector<SourceSpec> all;
  for (std::size_t index = 0; index < config.sync.size(); ++index) {
    const config::SyncRule& rule = config.sync[index];
    if (rule.type == Type::mirror && !rule.mirror.up)
      all.push_back({rule.name, As::mirror, built[index].each->sources});
    if (rule.type == Type::sync_sets) {
      for (const rules::WatchSpec& sets : rules::sync_set_collections(config.record.ns))
        all.push_back({rule.name, As::set, sets});
    }
    if (rule.type != Type::bundle) continue;
    const std::string narrowed = rule.bundle.label_selector.empty() ? "" : "," + rule.bundle.label_selector;
    for (const auto& [as, label] :
         {std::pair(As::bundle, marks::bundle_label), {As::history, marks::revision_of_label}})
      all.push_back({rule.name, as, {rules::Side::hub, "v1", rule.bundle.kind, rule.bundle.ns, label + narrowed}});
  }
  return all;
}

}  // namespace

std::vector<kube::Query> Readership::collections(const FleetFile& file) {
  const config::Record& record = file.common().record;
  std::vector<kube::Query> wanted{{record.api_version, record.kind, file.shared_namespace()}};
  const std::vector<SourceSpec> one = source_specs(file.common()),
                                other = source_specs(file.config_for("y").value_or(file.common()));
  for (std::size_t index = 0; index < one.size(); ++index) {
    const rules::WatchSpec& spec = one[index].spec;
    wanted.push_back({spec.api_version, spec.kind, spec.ns == other[index].spec.ns ? spec.ns : ""});
    if (one[index].as == As::set) wanted.push_back({"v1", "Secret"});
  }
  std::vector<kube::Query> all;
  for (kube::Query query : wanted) {
    if (std::ranges::count(wanted, kube::Query{query.api_version, query.kind}) > 0) query.ns.clear();
    if (std::ranges::count(all, query) == 0) all.push_back(std::move(query));
  }
  return all;
}

bool Readership::add(const std::string& worker) {
  if (!workers_.insert(worker).second) return false;
  const auto config = file_.config_for(worker);
  if (!config) return false;
  workers_in_[config->record.ns].insert(worker);
  for (const auto& [rule, as, spec] : source_specs(*config)) {
    const Reader reader{worker, rule, as, Selector::parse(spec.label_selector).value_or(Selector())};
    for (const std::string& ns : std::set<std::string>{spec.ns, ""})
      readers_[{spec.api_version, spec.kind, ns}].push_back(reader);
    workers_in_[spec.ns].insert(worker);
  }
  return true;
}

std::vector<const Readership::Reader*> Readership::readers(const SourceRef& source, const Labels& labels) const {
  std::vector<const Reader*> found;
  const auto there = readers_.find({source.api_version, source.kind, source.ns});
  if (there == readers_.end()) return found;
  for (const Reader& reader : there->second) {
    if (reader.selector.matches(labels)) found.push_back(&reader);
  }
  return found;
}

bool Readership::is_private(const std::string& ns, const std::string& worker) const {
  return !ns.empty() && workers_in_.contains(ns) && workers_in_.at(ns) == std::set{worker};
}

}  // namespace hubtether::fleet
