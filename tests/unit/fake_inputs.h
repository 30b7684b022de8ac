// Two clusters in memory, for rendering a rule with no engine and no server.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "hubtether/core/field_path.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/selector.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {

inline bool is_marked(const Json& object) { return at(object, "metadata", "labels").contains(marks::agent_label); }

class FakeInputs : public Inputs {
 public:
  Json the_record;
  HubAccess the_access;
  std::optional<Term> the_tenure = Term{};
  WallTime the_time{1'800'000'000};
  std::map<std::string, bool> namespaced_kinds;          // by kind; the scope of any other is unknown
  std::map<std::string, Collection::State> kind_states;  // by kind; any other is ready
  std::function<Outcome(const Desired&)> the_outcome = [](const Desired&) { return Outcome{Outcome::State::synced}; };
  std::set<WatchSpec> asked;  // every collection that was read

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
    key.subresource.clear();
    Json object = stored_.contains(key) ? stored_.at(key) : Json();
    const bool valid = entry.mode == Mode::create ? object.is_null()
                                                  : entry.mode == Mode::edit &&
                                                        text_at(object, "metadata", "resourceVersion") == entry.version;
    if (!valid) throw std::logic_error("an API server would refuse this write of " + key.str());
    object.merge_patch(Json::parse(entry.body));
    put(key.side, std::move(object));
  }

  // Renders every part of the rule, and puts the results together.
  Rendering render(const Rule& rule) {
    answers_.clear();
    families_.clear();
    whole_ = rule.render(*this);
    for (const Family& family : families_) render_groups(family);
    current_ = nullptr;
    if (rule.report) add(rule.report(*this));
    return whole_;
  }

  const Collection& select(const WatchSpec& source, const Selection& selection) override {
    asked.insert(source);
    Collection& answer = answers_.emplace_back(Collection{.state = Collection::State::ready});
    if (kind_states.contains(source.kind)) answer.state = kind_states.at(source.kind);
    if (answer.state == Collection::State::failed) answer.error = "forbidden";
    for (const auto& [key, object] : stored_) {
      const bool watched = source.covers(key) && (source.name.empty() || source.name == key.name) &&
                           is_selected(object, source.label_selector);
      if (!watched || !answer.ready()) continue;
      Json seen = projection(object, source.fields);
      if (is_asked_for(seen, source, selection)) answer.objects.push_back(std::move(seen));
    }
    return answer;
  }

  void for_each_group(const WatchSpec& sources, Choose choose, RenderGroup render_group) override {
    families_.push_back({sources, std::move(choose), std::move(render_group)});
  }

  Json record(const std::vector<std::string>& fields) override {
    std::vector<std::string> all = fields;
    all.insert(all.end(), {"/metadata/uid", "/metadata/resourceVersion"});
    return projection(the_record, all);
  }

  bool namespaced(const std::string& /*group*/, const std::string& kind, bool guess) override {
    return namespaced_kinds.contains(kind) ? namespaced_kinds.at(kind) : guess;
  }

  std::vector<SourceStatus> statuses() override {
    std::vector<SourceStatus> all;
    for (const auto& [name, source] : whole_.sources) {
      if (!source.reported) continue;
      OutcomeSum sum;
      for (const Desired& entry : source.reported->carriers) sum.add(entry, the_outcome(entry));
      for (const Desired& entry : source.objects) sum.add(entry, the_outcome(entry));
      all.push_back({name, source.reported->generation, source.reported->outcome.value_or(sum.total())});
    }
    return all;
  }

  bool owns(const Json& object) override { return is_marked(object); }
  const HubAccess& access() override { return the_access; }
  std::optional<Term> term() override { return the_tenure; }
  WallTime now() override { return the_time; }

 private:
  struct Family {
    WatchSpec spec;
    Choose choose;
    RenderGroup render;
  };

  void render_groups(const Family& family) {
    const Collection& all = read(family.spec);
    std::map<std::string, std::vector<Summary>> groups;
    for (const Json& source : all.objects) {
      const std::string& group = text(field_at(source, parse_pointer(family.spec.grouped_by).value_or(FieldPath())));
      groups[group.empty() ? name_of(source) : group].push_back(
          {name_of(source), projection(source, family.spec.summary)});
    }
    for (const auto& [group, summaries] : groups) {
      std::vector<Json> chosen;
      for (const std::string& name : family.choose ? family.choose(*this, summaries) : std::vector{group})
        chosen.push_back(*(current_ = find(all, name)));
      if (!chosen.empty()) add(family.render(*this, chosen));
    }
  }

  static bool is_selected(const Json& object, const std::string& selector) {
    return Selector::parse(selector)->matches([&](const std::string& key) {
      const Json& label = at(object, "metadata", "labels", key);
      return label.is_string() ? std::optional(text(label)) : std::nullopt;
    });
  }

  bool is_asked_for(const Json& object, const WatchSpec& source, const Selection& selection) const {
    using By = Selection::By;
    const bool is_current = current_ != nullptr && key_of(source.side, *current_) == key_of(source.side, object);
    const bool found =
        selection.by == By::everything ||
        (selection.by == By::name && selection.value == cache_key(namespace_of(object), name_of(object))) ||
        (selection.by == By::index && !is_current &&
         std::ranges::count(source.index->values_of(object), selection.value) > 0);
    return found && (!selection.where || selection.where(name_of(object), projection(object, source.summary)));
  }

  void add(Rendering part) {
    whole_.sources.merge(part.sources);
    if (part.again_after) whole_.again_after = part.again_after;
  }

  std::map<Key, Json> stored_;
  std::deque<Collection> answers_;
  std::vector<Family> families_;
  const Json* current_ = nullptr;
  Rendering whole_;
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
