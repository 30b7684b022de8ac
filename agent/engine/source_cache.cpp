#include "hubtether/engine/source_cache.h"

#include <algorithm>

#include "hubtether/apply/managed_fields.h"
#include "hubtether/core/field_path.h"
#include "hubtether/core/marks.h"
#include "hubtether/rules/objects.h"

namespace hubtether::engine {
namespace {

using By = rules::Selection::By;

constexpr std::size_t max_milestones = 8;  // of one object; each costs a rendering

std::string key_of(const Json& object) { return rules::cache_key(namespace_of(object), name_of(object)); }

bool mentions(const Json& value, std::string_view word) {
  const auto in_member = [&](const auto& each) { return each.first == word || mentions(each.second, word); };
  return text(value).find(word) != std::string::npos || std::ranges::any_of(members(value), in_member) ||
         std::ranges::any_of(elements(value), [&](const Json& item) { return mentions(item, word); });
}

std::size_t hash_of_fields(const Json& object, const std::vector<std::string>& pointers) {
  std::size_t hash = 0;
  for (const std::string& pointer : pointers)
    hash = 31 * hash + std::hash<Json>()(field_at(object, parse_pointer(pointer).value_or(FieldPath())));
  return hash;
}

}  // namespace

Topic topic_of(By by, const std::string& value) { return std::hash<std::string>()(value) + static_cast<Topic>(by); }

SourceCache::SourceCache(rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer)
    : spec_(std::move(spec)), informer_(std::move(informer), *this) {}

std::string SourceCache::group_of(const Shown::value_type& shown) const {
  const auto& [key, version] = shown;
  if (spec_.grouped_by.empty()) return key;
  const Json summary = version.object.summary();
  const std::string& name = text(field_at(summary, *parse_pointer(spec_.grouped_by)));
  return name.empty() ? key : key.substr(0, key.find('/') + 1) + name;
}

std::set<std::string> SourceCache::groups() const {
  std::set<std::string> all;
  for (const auto& each : shown_) all.insert(group_of(each));
  return all;
}

std::vector<rules::Summary> SourceCache::members_of(const std::string& group) const {
  std::set<std::string> keys;
  if (const auto own = shown_.find(group); own != shown_.end() && group_of(*own) == group) keys.insert(group);
  for (auto each = joined_.lower_bound({group, ""}); each != joined_.end() && each->first == group; ++each)
    keys.insert(each->second);
  std::vector<rules::Summary> summaries;
  summaries.reserve(keys.size());
  for (const std::string& key : keys) summaries.push_back({key.substr(key.find('/') + 1), packed(key).summary()});
  return summaries;
}

std::size_t SourceCache::copy_hash_of(const std::string& group) const {
  std::size_t hash = has(group) ? packed(group).copy_hash() : 0;
  for (auto each = joined_.lower_bound({group, ""}); each != joined_.end() && each->first == group; ++each)
    hash = 31 * hash + packed(each->second).copy_hash();
  return hash;
}

rules::Collection SourceCache::select(const rules::Selection& selection, std::string_view except) const {
  using State = rules::Collection::State;
  const CacheState state = informer_->state();
  if (state.loading()) return {};
  if (state.failing()) return {state.not_served() ? State::not_served : State::failed, state.error};

  std::vector<const Shown::value_type*> found;
  if (selection.by == By::everything) {
    for (const auto& each : shown_) found.push_back(&each);
  } else if (selection.by == By::name) {
    if (const auto named = shown_.find(selection.value); named != shown_.end()) found.push_back(&*named);
  } else if (selection.by == By::index) {
    const Topic topic = topic_of(By::index, selection.value);
    for (auto each = index_.lower_bound({topic, nullptr}); each != index_.end() && each->first == topic; ++each) {
      if (each->second->first != except) found.push_back(each->second);
    }
    std::ranges::sort(found, {}, &Shown::value_type::first);
  }

  rules::Collection collection{State::ready};
  for (const auto* each : found) {
    const auto& [key, version] = *each;
    if (selection.where && !selection.where(key.substr(key.find('/') + 1), version.object.summary())) continue;
    collection.objects.push_back(version.object.unpack());
  }
  return collection;
}

void SourceCache::start_rendering() {
  for (auto& [key, backlog] : waiting_) backlog.is_being_rendered = true;
}

void SourceCache::pass_milestones() {
  for (auto& [key, backlog] : std::exchange(waiting_, {})) {
    if (backlog.is_being_rendered) {
      for (Step& step : backlog.steps) take(key, std::move(step));
    } else {
      waiting_[key] = std::move(backlog);
    }
  }
}

const SourceCache::Version* SourceCache::latest(const std::string& key) const {
  if (const auto backlog = waiting_.find(key); backlog != waiting_.end() && !backlog->second.steps.empty()) {
    const auto& version = backlog->second.steps.back().version;
    return version ? &*version : nullptr;
  }
  const auto shown = shown_.find(key);
  return shown != shown_.end() ? &shown->second : nullptr;
}

SourceCache::Step SourceCache::step_to(const std::string& key, Json object) const {
  const bool on_hub = spec_.side == rules::Side::hub;
  apply::trim_managed_fields(object);
  if (on_hub && at(object, "metadata", "annotations").is_object()) {  // so that equal sources on two hubs are kept once
    for (const char* own : {marks::copied, marks::last_applied}) object["metadata"]["annotations"].erase(own);
    if (object["metadata"]["annotations"].empty()) object["metadata"].erase("annotations");
  }
  object = rules::projection(std::move(object), spec_.fields);
  std::vector<Topic> indexed;
  if (spec_.index != nullptr) {
    for (const std::string& value : spec_.index->values_of(object)) indexed.push_back(topic_of(By::index, value));
  }
  const std::size_t fields = hash_of_fields(object, spec_.milestones);
  const Version* before = latest(key);
  const bool is_milestone = on_hub && !spec_.milestones.empty() &&
                            (before == nullptr || before->milestone_fields != fields || mentions(object, marks::keep));
  return {Version{{std::move(object), spec_.summary}, fields, std::move(indexed)}, is_milestone};
}

void SourceCache::take(const std::string& key, Step step) {
  const auto backlog = waiting_.find(key);
  if (backlog == waiting_.end()) {
    if (step.is_milestone) waiting_[key];
    return show(key, std::move(step.version));
  }
  std::deque<Step>& steps = backlog->second.steps;
  if (!steps.empty() && !steps.back().is_milestone) steps.pop_back();
  if (step.is_milestone && steps.size() + 1 >= max_milestones) {
    step.is_milestone = false;
    tell_gap(Gap::missed);  // so what leaves a source now is held, and not taken for deleted
  }
  steps.push_back(std::move(step));
}

void SourceCache::show(const std::string& key, std::optional<Version> version) {
  std::vector<Topic> topics{topic_of(By::everything), topic_of(By::name, key)};
  std::set<std::string> changed_groups;
  if (const auto old = shown_.find(key); old != shown_.end()) {
    joined_.erase({*changed_groups.insert(group_of(*old)).first, key});
    for (const Topic topic : old->second.indexed) index_.erase({topic, &*old});
    std::ranges::copy(old->second.indexed, std::back_inserter(topics));
    shown_.erase(old);
  }
  if (version) {
    const Shown::value_type& now = *shown_.emplace(key, std::move(*version)).first;
    if (const std::string& group = *changed_groups.insert(group_of(now)).first; group != key)
      joined_.emplace(group, key);
    for (const Topic topic : now.second.indexed) index_.emplace(topic, &now);
    std::ranges::copy(now.second.indexed, std::back_inserter(topics));
  }
  if (changed_groups.empty()) changed_groups.insert(key);
  for (Listener* listener : listeners_) {
    for (const std::string& group : changed_groups) listener->object_changed(group, topics);
  }
}

void SourceCache::tell_gap(Gap gap) {
  for (Listener* listener : listeners_) listener->had_gap(gap);
}

void SourceCache::list_started(const kube::Resource& /*resource*/) {
  for (const auto& [key, version] : shown_) unlisted_.insert(unlisted_.end(), key);
}

void SourceCache::listed(Json object) {
  const std::string key = key_of(object);
  unlisted_.erase(key);
  Step step = step_to(key, std::move(object));
  step.is_milestone = false;
  if (const Version* known = latest(key); known == nullptr || known->object != step.version->object)
    take(key, std::move(step));
}

void SourceCache::list_finished() {
  for (const std::string& key : std::exchange(unlisted_, {})) take(key, {});
  if (has_listed_) tell_gap(Gap::missed);
  has_listed_ = true;
}

void SourceCache::changed(Json object, bool deleted) {
  const std::string key = key_of(object);
  Step step = step_to(key, std::move(object));
  if (const Version* known = latest(key); !deleted && known != nullptr && known->object == step.version->object) return;
  if (!informer_->state().whole()) tell_gap(Gap::replayed);
  step.is_milestone |= deleted;
  if (!deleted || spec_.side == rules::Side::hub) take(key, std::move(step));
  if (deleted) take(key, {});
}

void SourceCache::state_changed() {
  for (Listener* listener : listeners_) listener->state_changed();
}

std::shared_ptr<SourceCache> SourceCaches::get(const rules::WatchSpec& spec, std::size_t hub) {
  if (spec.side == rules::Side::hub) return std::make_shared<SourceCache>(spec, informers_.get(spec, hub));
  std::erase_if(of_worker_, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<SourceCache>& known = of_worker_[spec];
  auto cache = known.lock();
  if (!cache) known = cache = std::make_shared<SourceCache>(spec, informers_.get(spec, hub));
  return cache;
}

}  // namespace hubtether::engine
