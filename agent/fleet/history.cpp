#include "hubtether/fleet/history.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/object.h"
#include "hubtether/fleet/claims.h"

namespace hubtether::fleet {
namespace {

// By the worker's record on any hub, as a standby's labels may differ for a while.
bool stands_for_someone(const StoredBundle& bundle, const std::vector<const StoredBundle*>& higher,
                        const std::vector<Recipient>& fleet) {
  const auto stands = [&](const Recipient& worker) {
    return bundle.selects(worker) &&
           std::ranges::none_of(higher, [&](const auto* each) { return each->selects(worker); });
  };
  return std::ranges::any_of(fleet, [&](Recipient worker) {
    return stands(worker) || std::ranges::any_of(worker.member->records, [&](const auto& on_hub) {
             worker.record = &on_hub.second;
             return stands(worker);
           });
  });
}

// A worker may yet be enrolled, or labelled, so a selector of labels counts even if it matches nobody now.
bool can_apply(const StoredBundle& bundle, const std::vector<const StoredBundle*>& higher,
               const std::vector<Recipient>& fleet) {
  const auto hides_it = [&](const StoredBundle* each) {
    return each->workers.empty() || each->workers == bundle.workers;
  };
  if (std::ranges::any_of(higher, hides_it)) return false;
  return higher.empty() || !bundle.names_workers() || stands_for_someone(bundle, higher, fleet);
}

}  // namespace

Recipient Recipient::of(const std::string& name, const Roster& roster, const BundleRule& rule,
                        const election::Settings& settings) {
  static const StoredRecord none;
  const Member& member = roster.member(name);
  const auto followed = followed_by(member, settings);
  const auto own =
      followed && member.records.contains(followed->hub) ? member.records.find(followed->hub) : member.records.begin();
  return {name, rule.namespace_for(name), &member, own != member.records.end() ? &own->second : &none};
}

std::vector<std::string> names_of(const Recipients& workers) {
  std::vector<std::string> names(workers.size());
  std::ranges::transform(workers, names.begin(), &Recipient::name);
  return names;
}

std::string selector_naming(const std::vector<std::string>& workers) {
  return marks::worker_label + (" in (" + join(workers, ",") + ")");
}

StoredBundle StoredBundle::read(std::size_t hub, const Json& bundle) {
  const Json &labels = at(bundle, "metadata", "labels"), &annotations = at(bundle, "metadata", "annotations");
  const rules::Release release =
      rules::release_of(bundle).value_or(rules::Release{rules::revision_of(bundle).value_or(0)});
  StoredBundle stored{.hub = hub,
                      .ns = namespace_of(bundle),
                      .name = name_of(bundle),
                      .version = version_of(bundle),
                      .app = rules::app_of(bundle),
                      .revision = release.revision,
                      .removal = release.removal,
                      .workers = std::string(trim(text_at(annotations, marks::workers))),
                      .selector = rules::selector_of(bundle).value_or(*Selector::parse(selector_naming({}))),
                      .is_live = labels.contains(marks::bundle_label) && !is_terminating(bundle),
                      .created = parse_time(text_at(bundle, "metadata", "creationTimestamp")),
                      .is_managed = labels.contains(marks::revision_of_label),
                      .is_unfinished = annotations.contains(marks::unfinished),
                      .digest = text_at(annotations, marks::digest),
                      .rollback_to = parse_unsigned(text_at(annotations, marks::rollback_to))};
  stored.target = annotations.contains(marks::target) ? text_at(annotations, marks::target) : stored.workers;
  for (const char* key : {marks::keep, marks::ignore, marks::recreate}) {
    if (annotations.contains(key)) stored.settings[key] = text_at(annotations, key);
  }
  return stored;
}

bool StoredBundle::names_workers() const { return selector.requires_one_of(marks::worker_label); }

void History::add(StoredBundle bundle) {
  remove(bundle);
  Bundles& all = bundles_[bundle.ns];
  const auto place = std::ranges::upper_bound(all, bundle.revision, std::greater(), &StoredBundle::revision);
  all.insert(place, std::move(bundle));
}

void History::remove(const StoredBundle& bundle) {
  const auto all = bundles_.find(bundle.ns);
  if (all == bundles_.end()) return;
  std::erase_if(all->second,
                [&](const StoredBundle& each) { return each.hub == bundle.hub && each.name == bundle.name; });
  if (all->second.empty()) bundles_.erase(all);
}

const History::Bundles& History::in(const std::string& ns) const {
  static const Bundles none;
  return bundles_.contains(ns) ? bundles_.at(ns) : none;
}

std::map<Revision, const StoredBundle*, std::greater<>> History::revisions() const {
  std::map<Revision, const StoredBundle*, std::greater<>> found;
  for (const auto& [ns, all] : bundles_) {
    for (const StoredBundle& bundle : all) found.emplace(bundle.revision, &bundle);
  }
  return found;
}

const StoredBundle* History::latest() const { return empty() ? nullptr : revisions().begin()->second; }

const StoredBundle* History::standing_for(const Recipient& worker) const {
  const Bundles& all = in(worker.ns);
  const auto found = std::ranges::find_if(all, [&](const auto& each) { return each.is_live && each.selects(worker); });
  return found != all.end() ? &*found : nullptr;
}

bool History::was_given(const Recipient& worker, Revision revision) const {
  return std::ranges::any_of(in(worker.ns),
                             [&](const auto& each) { return each.revision == revision && each.selects(worker); });
}

History::Tidying History::tidying(std::size_t hub, const std::vector<Recipient>& fleet) const {
  Tidying tidying;
  for (const auto& [ns, all] : bundles_) {
    std::vector<const StoredBundle*> live;
    std::size_t count = 0;
    bool is_removed = false;
    for (const StoredBundle& bundle : all) {
      if (bundle.hub != hub) continue;
      std::vector<const StoredBundle*> higher = live;
      std::erase_if(higher, [&](const StoredBundle* each) { return each->revision == bundle.revision; });
      const bool stays_live = bundle.is_live && (!bundle.is_managed || can_apply(bundle, higher, fleet));
      if (is_removed || (bundle.is_managed && ++count > revisions_kept && !stays_live)) {
        tidying.erase.push_back(bundle);
      } else if (stays_live) {
        is_removed = live.empty() && bundle.removal != Removal::none && bundle.workers.empty();
        live.push_back(&bundle);
      } else if (bundle.is_live) {
        tidying.retire.push_back(bundle);
      }
    }
  }
  return tidying;
}

}  // namespace hubtether::fleet
