#include "hubtether/engine/store.h"

#include "hubtether/plan/ownership.h"

namespace hubtether::engine {

Store::Store(rules::WatchSpec spec, std::shared_ptr<kube::Informer> informer, Signal& changed)
    : spec_(std::move(spec)), changed_(changed), informer_(std::move(informer), *this) {
  last_state_ = informer_->state();
}

rules::Collection Store::snapshot() const {
  using State = rules::Collection::State;
  const CacheState state = informer_->state();
  if (state.loading()) return {};
  if (state.failing()) return {state.not_served() ? State::not_served : State::failed, state.error};
  rules::Collection collection{State::ready};
  for (const auto& [name, object] : objects_) collection.objects.push_back(reparse(object));
  return collection;
}

bool Store::drop_tombstones() {
  if (tombstones_.empty()) return false;
  for (const Name& name : tombstones_) objects_.erase(name);
  tombstones_.clear();
  ++revision_;
  return true;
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

void Store::list_started(const kube::Resource& /*resource*/) {
  std::erase_if(objects_, [&](const auto& object) { return !tombstones_.contains(object.first); });
}

void Store::listed(Json object) {
  const Name name{namespace_of(object), name_of(object)};
  tombstones_.erase(name);
  objects_[name] = kept_of(std::move(object));
}

void Store::list_finished() {
  ++lists_;
  ++revision_;
}

void Store::changed(Json object, bool deleted) {
  const Name name{namespace_of(object), name_of(object)};
  std::string kept = kept_of(std::move(object));
  if (tombstones_.erase(name) == 0 && !deleted && kept == objects_[name]) return;
  objects_[name] = std::move(kept);
  if (deleted && spec_.side == rules::Side::hub) tombstones_.insert(name);
  if (deleted && spec_.side == rules::Side::worker) objects_.erase(name);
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
