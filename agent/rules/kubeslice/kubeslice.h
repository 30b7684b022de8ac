// What the parts of the kubeslice rule share: one part being rendered, and the life of a hub object's copy.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hubtether/rules/objects.h"

namespace hubtether::rules::kubeslice_rule {

inline constexpr const char* controller_api = "controller.kubeslice.io/v1alpha1";  // on the hub
inline constexpr const char* worker_api = "worker.kubeslice.io/v1alpha1";          // on the hub, too
inline constexpr const char* networking_api = "networking.kubeslice.io/v1beta1";   // on the worker
inline constexpr const char* system_ns = "kubeslice-system";
inline constexpr const char* slice_label = "kubeslice.io/slice";

struct Binding;

// One part being rendered.
struct RenderContext {
  Inputs& inputs;
  std::string rule, hub_ns;
  std::string cluster;
  Rendering out;

  // Null until the cache has synced. A collection that cannot be read is recorded as a failure, which blocks prunes.
  const Collection* read(const WatchSpec& source, const Selection& selection = {});
  const Json* read_one(const WatchSpec& source, const std::string& ns, const std::string& name);  // or null

  // Renders each object of the collection in its own context.
  void for_each(const WatchSpec& sources, std::function<void(RenderContext&, const Json&)> render);

  SourceResult& result(const Binding& binding);
  void edit_status(Side side, const Json& live, Json status, const std::string& source);
  // Sets one section of the copy's status. `intent` is that section as the hub alone would have it.
  void edit_copy(const Binding& binding, const char* section, Json content, const Json& intent);
};

// A hub object and the worker object that is made from it.
struct Binding {
  const Json& original;
  std::string source;
  Json copy;                   // as it should be, without status; null if the original names no possible object
  const Json* live = nullptr;  // as it is
  bool owned = false;          // `live` is the agent's
  bool yields = false;         // another hub object maps to this copy, and wins

  bool frozen() const { return is_relocating(original); }
  bool leaving() const { return is_terminating(original) && !frozen(); }

  // Only the owner writes the status, so two sources never fight over it.
  bool may_edit() const { return owned && !is_terminating(*live) && !yields && !frozen(); }
};

// This cluster's objects of one kind on the hub. Where several may want one copy, `by_copy` gives its key as text.
WatchSpec originals(const RenderContext& context, const char* kind, const Index* by_copy = nullptr);

// Renders each hub object together with its copy from `copies`. `copy_of` returns null to skip one. One that cannot be
// rendered is recorded as a failure.
void for_each_binding(RenderContext& context, const WatchSpec& originals, const WatchSpec& copies,
                      std::function<Json(const Json&)> copy_of, void (*render)(RenderContext&, const Binding&));

// Whether a hub object still wants its copy to exist.
inline bool is_standing(const Json& original) {
  return defect_of(original).empty() && (!is_terminating(original) || is_relocating(original));
}

// Owns `object` for the binding's source, adopting it if it exists.
Desired& want(RenderContext& context, const Binding& binding, const Json& object, Mode mode = Mode::apply);

// For an original that is leaving: deletes its copy and `belongings`, then removes the stock worker's finalizer.
void clean_up(RenderContext& context, const Binding& binding, const char* finalizer,
              std::vector<const Json*> belongings = {});

// A body that takes or keeps an object as it is. It has the uid, so it cannot bring back one that was just deleted.
Json unchanged(const Json& live);

Json object_named(const char* api_version, const char* kind, const std::string& ns, const std::string& name);

// Sets `fields` in `object`, but removes those that are empty, zero or false: the stock worker's encoder omits them.
Json with(Json object, const Json& fields);
inline Json nonzero(const Json& fields) { return with(Json::object(), fields); }

template <typename Convert>
Json map_list(const Json& list, Convert convert) {
  Json converted = Json::array();
  for (const Json& item : elements(list)) converted.push_back(convert(item));
  return converted;
}

WatchSpec worker_namespaces();

// The few fields of a Slice that other objects depend on. Its full status changes with every pod.
WatchSpec slice_outlines();

// The outline of the worker's Slice, unless it is missing, on its way out or unreadable.
const Json* live_slice(RenderContext& context, const std::string& name);

// Services here belong to the slice without being onboarded.
inline std::string vpc_access_namespace(const std::string& slice) { return slice + "-vpc-access-gw-system"; }

void render_slices(RenderContext& context);
void render_gateways(RenderContext& context);
void render_imports(RenderContext& context);
void render_exports(RenderContext& context);
void render_cluster_status(RenderContext& context, const std::vector<std::string>& excluded_namespaces);

}  // namespace hubtether::rules::kubeslice_rule
