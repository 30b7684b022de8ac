// The world as a rule sees it.
//
// A rule renders in parts: the rule itself, each source that it names with for_each(), and its report. Whatever a part
// asks for is watched from then on, and a change of just that renders just that part again. So a part that asks
// narrowly costs the same however many sources there are.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::rules {

struct Collection {
  enum class State { loading, ready, not_served, failed };

  State state = State::loading;
  std::string error;
  std::vector<Json> objects;  // when ready; by namespace and name; with apiVersion and kind, without managedFields or
                              // creationTimestamp

  bool ready() const { return state == State::ready; }
};

// Which objects of a collection are asked for.
struct Selection {
  enum class By { nothing, everything, name, index };

  By by = By::everything;
  std::string value;  // by name: as cache_key() gives it
  // Optional. Sees an object's name and its spec's `summary` fields, before the rest of it is parsed.
  std::function<bool(const std::string& name, const Json& summary)> where;
};

inline std::string cache_key(const std::string& ns, const std::string& name) { return ns + "/" + name; }

// How the engine is getting on with a source that asked to be reported on.
struct SourceStatus {
  std::string source;
  std::int64_t generation = 0;
  Outcome outcome;
};

// How to reach a hub. Holds credentials.
struct HubAccess {
  std::string endpoint, ca, token, certificate, key, tls_server_name, proxy_url;

  bool operator==(const HubAccess&) const = default;
};

struct Summary {
  std::string name;
  Json fields;  // its spec's `summary`
};

class Inputs {
 public:
  using RenderSource = std::function<Rendering(Inputs&, const Json& source)>;
  using Choose = std::function<std::vector<std::string>(Inputs&, const std::vector<Summary>& group)>;  // by name
  using RenderGroup = std::function<Rendering(Inputs&, const std::vector<Json>& chosen)>;              // never none

  virtual ~Inputs() = default;

  // A part that asks for a collection which is still loading is set aside. A collection that failed is the rule's to
  // handle: it must fail the sources that depend on it, so that nothing is pruned for want of it.
  // The answer lasts as long as the part is being rendered.
  virtual const Collection& select(const WatchSpec& spec, const Selection& selection) = 0;

  const Collection& read(const WatchSpec& spec) { return select(spec, {}); }
  const Collection& read_state(const WatchSpec& spec) { return select(spec, {Selection::By::nothing}); }
  // Those for which the spec's index gives `value`, other than the source that is being rendered.
  const Collection& read_indexed(const WatchSpec& spec, const std::string& value) {
    return select(spec, {Selection::By::index, value});
  }

  // Makes each object of the collection a part. While it cannot be listed, what they wanted last stays as it is.
  // Only the rule's own part may call this, once for each kind.
  void for_each(const WatchSpec& sources, RenderSource render) {
    for_each_group(sources, nullptr, [render = std::move(render)](Inputs& inputs, const std::vector<Json>& one) {
      return render(inputs, one.front());
    });
  }
  // The same for each of the spec's groups. Only the chosen objects are parsed, and a change of another renders nothing
  // unless it changes the choice. Without `choose`, all are chosen.
  virtual void for_each_group(const WatchSpec& sources, Choose choose, RenderGroup render) = 0;

  // These fields of the record on this hub, as JSON pointers, and its type, name, uid and resourceVersion.
  virtual Json record(const std::vector<std::string>& fields) = 0;

  // Whether a kind is namespaced on the worker. That is unknown until the engine watches it; a part that guessed wrong
  // is then rendered again before anything is written.
  virtual bool namespaced(const std::string& group, const std::string& kind, bool guess) = 0;

  // By source. For the report on the followed hub.
  virtual std::vector<SourceStatus> statuses() = 0;

  // Whether a worker object, read with all its metadata, is the agent's.
  virtual bool owns(const Json& object) = 0;

  virtual const HubAccess& access() = 0;

  // When the agent began to follow this hub, and whether it came from another. Nothing on a standby.
  struct Term {
    WallTime since;
    bool after_switch = false;
  };
  virtual std::optional<Term> term() = 0;

  virtual WallTime now() = 0;
};

}  // namespace hubtether::rules
