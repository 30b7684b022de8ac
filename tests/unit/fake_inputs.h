// Two clusters in memory, for rendering a rule with no engine and no server.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {

inline bool is_marked(const Json& object) { return at(object, "metadata", "labels").contains(marks::agent_label); }

class FakeInputs : public Inputs {
 public:
  Json the_record;
  HubAccess the_access;
  std::optional<Tenure> the_tenure = Tenure{};
  WallTime the_time{1'800'000'000};
  std::map<std::string, bool> namespaced_kinds;          // by kind; the scope of any other is unknown
  std::map<std::string, Collection::State> kind_states;  // by kind; any other is ready
  std::function<Outcome(const Desired&)> the_outcome = [](const Desired&) { return Outcome{Outcome::State::synced}; };
  std::set<WatchSpec> asked;  // everything that read() was asked for

  // Stores the object under a new resourceVersion.
  void put(Side side, Json object) {
    object["metadata"]["resourceVersion"] = std::to_string(++version_);
    const Key key = key_of(side, object);
    stored_[key] = std::move(object);
  }

  // The stored object, or null. An empty `ns` matches any.
  Json get(Side side, const std::string& kind, const std::string& name, const std::string& ns = "") const {
    for (const auto& [key, object] : stored_) {
      if (key.side == side && key.kind == kind && key.name == name && (ns.empty() || key.ns == ns)) return object;
    }
    return nullptr;
  }

  void remove(Side side, const std::string& kind, const std::string& name, const std::string& ns = "") {
    stored_.erase(key_of(side, get(side, kind, name, ns)));
  }

  // Carries out one `create` or `edit` entry as an API server would.
  void write(const Desired& entry) {
    Key key = entry.key;
    key.facet.clear();
    Json object = stored_.contains(key) ? stored_.at(key) : Json();
    const bool valid = entry.mode == Mode::create ? object.is_null()
                                                  : entry.mode == Mode::edit &&
                                                        text_at(object, "metadata", "resourceVersion") == entry.version;
    if (!valid) throw std::logic_error("an API server would refuse this write of " + key.str());
    object.merge_patch(Json::parse(entry.body));
    put(key.side, std::move(object));
  }

  const Collection& read(const WatchSpec& source) override {
    asked.insert(source);
    Collection fresh{.state = Collection::State::ready};
    if (kind_states.contains(source.kind)) fresh.state = kind_states.at(source.kind);
    if (fresh.state == Collection::State::failed) fresh.error = "forbidden";
    for (const auto& [key, object] : stored_) {
      const bool wanted = source.covers(key) && (source.name.empty() || source.name == key.name) &&
                          is_selected(object, source.label_selector);
      if (wanted && fresh.ready()) fresh.objects.push_back(project(object, source.fields));
    }
    // Left alone where it is equal, so that a rule may hold pointers into an earlier answer.
    Collection& answer = answers_[source];
    if (answer.state != fresh.state || answer.objects != fresh.objects) answer = std::move(fresh);
    return answer;
  }

  const Json& record() override { return the_record; }
  std::optional<bool> namespaced(const std::string& /*group*/, const std::string& kind) override {
    return namespaced_kinds.contains(kind) ? std::optional(namespaced_kinds.at(kind)) : std::nullopt;
  }
  Outcome outcome(const Desired& entry) override { return the_tenure ? the_outcome(entry) : Outcome{}; }
  bool owns(const Json& object) override { return is_marked(object); }
  const HubAccess& access() override { return the_access; }
  std::optional<Tenure> tenure() override { return the_tenure; }
  WallTime now() override { return the_time; }
  std::any& memo() override { return memo_; }

 private:
  // Knows `key` and `key=value`, joined by commas.
  static bool is_selected(const Json& object, const std::string& selector) {
    return selector.empty() || std::ranges::all_of(split(selector, ','), [&](std::string_view term) {
             const auto sides = split(term, '=');
             const Json& label = at(object, "metadata", "labels", sides.front());
             return label.is_string() && (sides.size() == 1 || text(label) == sides.back());
           });
  }

  static Json project(const Json& object, std::vector<std::string> fields) {
    if (fields.empty()) return object;
    fields.insert(fields.end(), {"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"});
    fields.push_back((Json::json_pointer() / defect_key).to_string());
    Json kept;
    for (const std::string& field : fields) {
      if (const Json::json_pointer pointer(field); object.contains(pointer)) kept[pointer] = object[pointer];
    }
    return kept;
  }

  std::map<Key, Json> stored_;
  std::map<WatchSpec, Collection> answers_;
  std::any memo_;
  int version_ = 0;
};

inline std::vector<Desired> objects_of(const Rendering& rendering) {
  std::vector<Desired> objects;
  for (const auto& [name, source] : rendering.sources)
    objects.insert(objects.end(), source.objects.begin(), source.objects.end());
  return objects;
}

inline std::map<std::string, std::string> errors_of(const Rendering& rendering) {
  std::map<std::string, std::string> errors;
  for (const auto& [name, source] : rendering.sources) {
    if (!source.error.empty()) errors[name] = source.error;
  }
  return errors;
}

// The first entry for an object of this kind and name, or nothing.
inline const Desired* entry_for(const Rendering& rendering, const std::string& kind, const std::string& name) {
  for (const auto& [source_name, source] : rendering.sources) {
    for (const Desired& entry : source.objects) {
      if (entry.key.kind == kind && entry.key.name == name) return &entry;
    }
  }
  return nullptr;
}

// That entry's body, or null.
inline Json body_of(const Rendering& rendering, const std::string& kind, const std::string& name) {
  const Desired* entry = entry_for(rendering, kind, name);
  return entry ? Json::parse(entry->body) : Json();
}

}  // namespace hubtether::rules
