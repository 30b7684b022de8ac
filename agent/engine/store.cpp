#include "hubtether/engine/store.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/plan/managed_fields.h"

namespace hubtether::engine {
namespace {

constexpr std::size_t max_milestones = 8;  // of one object; each costs a rendering

}  // namespace

Store::Store(rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer, Signal& changed)
    : spec_(std::move(spec)), changed_(changed), informer_(std::move(informer), *this) {
  last_state_ = informer_->state();
}

rules::Collection Store::snapshot() const {
  using State = rules::Collection::State;
  const CacheState state = informer_->state();
  if (state.loading()) return {};
  if (state.failing()) return {state.not_served() ? State::not_served : State::failed, state.error};
  std::map<Name, const Version*> shown;
  for (const auto& [name, version] : objects_) shown.emplace_hint(shown.end(), name, &version);
  for (const auto& [name, versions] : milestones_) shown[name] = &versions.front();
  rules::Collection collection{State::ready};
  for (const auto& [name, version] : shown) {
    Json& object = collection.objects.emplace_back(reparse(version->text));
    if (spec_.side == rules::Side::hub) keep_last_edit(object, version->edit);
  }
  return collection;
}

bool Store::pass_milestones() {
  if (milestones_.empty()) return false;
  for (auto& [name, versions] : milestones_) versions.pop_front();
  std::erase_if(milestones_, [](const auto& each) { return each.second.empty(); });
  ++revision_;
  return true;
}

bool Store::changes_milestone(const std::string& before, const std::string& after) const {
  if (spec_.milestones.empty()) return false;
  if (after.find(marks::keep) != std::string::npos) return true;
  if (before.empty()) return false;
  const Json old_object = reparse(before), new_object = reparse(after);
  return std::ranges::any_of(spec_.milestones, [&](const std::string& pointer) {
    const FieldPath field = parse_pointer(pointer).value_or(FieldPath());
    return field_at(old_object, field) != field_at(new_object, field);
  });
}

void Store::add_milestone(const Name& name, const Version& version) {
  std::deque<Version>& versions = milestones_[name];
  if (versions.size() < max_milestones) return versions.push_back(version);
  ++gaps_;  // so what leaves a source now is held, and not taken for deleted
}

Store::Version Store::version_kept(Json object) const {
  const LastEdit edit = last_edit_of(object);
  return {kept_of(std::move(object)), edit};
}

std::string Store::kept_of(Json object) const {
  plan::trim_managed_fields(object);
  if (spec_.fields.empty()) return dump(object);
  Json kept;
  const auto keep = [&](const std::string& field) {
    const Json::json_pointer pointer(field);
    if (object.contains(pointer)) kept[pointer] = object[pointer];
  };
  for (const char* field : {"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}) keep(field);
  for (const std::string& field : spec_.fields) keep(field);
  if (!defect_of(object).empty()) kept[defect_key] = defect_of(object);
  return dump(kept);
}

void Store::list_started(const kube::Resource& /*resource*/) { objects_.clear(); }

void Store::listed(Json object) {
  const Name name{namespace_of(object), name_of(object)};
  objects_[name] = version_kept(std::move(object));
}

void Store::list_finished() {
  ++gaps_;
  ++revision_;
}

void Store::changed(Json object, bool deleted) {
  const Name name{namespace_of(object), name_of(object)};
  Version kept = version_kept(std::move(object));
  Version& known = objects_[name];
  if (!deleted && kept.text == known.text) return;
  if (spec_.side == rules::Side::hub && (deleted || changes_milestone(known.text, kept.text)))
    add_milestone(name, kept);
  known = std::move(kept);
  if (deleted) objects_.erase(name);
  ++revision_;
  changed_.notify();
}

void Store::state_changed() {
  const CacheState state = informer_->state();
  const bool same_snapshot =
      state.failing() ? state == last_state_ : !last_state_.failing() && state.whole() == last_state_.whole();
  if (!same_snapshot) ++revision_;
  last_state_ = state;
  changed_.notify();
}

std::shared_ptr<Store> Stores::get(const rules::WatchSpec& spec, std::size_t hub) {
  std::erase_if(stores_, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<Store>& known = stores_[{&informers_.client(spec.side, hub), spec}];
  if (auto store = known.lock()) return store;
  auto store = std::make_shared<Store>(spec, informers_.get(spec, hub), changed_);
  known = store;
  return store;
}

}  // namespace hubtether::engine
