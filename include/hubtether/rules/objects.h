// Small pieces that the rules share.
#pragma once

#include "hubtether/core/object.h"
#include "hubtether/rules/inputs.h"

namespace hubtether::rules {

inline const std::vector<std::string> read_verbs{"get", "list", "watch"};
inline const std::vector<std::string> owner_verbs{"get", "list", "watch", "create", "patch", "delete"};

bool is_relocating(const Json& object);

// The object with this name, or nothing.
const Json* find(const Collection& collection, const std::string& name);

// These fields of an object, as JSON pointers, with its type, its name and its defect. All of it, if there are none.
Json projection(Json object, const std::vector<std::string>& fields);

// Drops what belongs to one cluster: status, all metadata but name, namespace, labels and annotations, and the labels
// and annotations of this agent, of kubectl and of the hubs' mirror. Folds a Secret's stringData into its data.
Json portable(Json object);

// An entry that owns `object`, in the wave that its kind needs.
Desired own(Side side, const Json& object, std::string source);

// Takes what the annotations keep, ignore and recreate of `source` ask for into `entry`.
Result<> read_annotations(const Json& source, Desired& entry);

bool asks_to_be_kept(const Json& source);

// Whether this is a JSON pointer to a field that can be left alone.
Result<> check_ignored(std::string_view pointer);

// An entry that creates `object` and leaves it to itself.
Desired create(Side side, const Json& object, std::string source);

// An entry that turns `live` into `wanted`, or nothing if they are equal. With `subresource`, only status is compared.
std::optional<Desired> edit(Side side, const Json& live, const Json& wanted, std::string source,
                            const std::string& subresource = "");

// Adds up the outcomes of one source's entries.
class OutcomeSum {
 public:
  void add(const Desired& entry, const Outcome& outcome);
  Outcome total() const;

 private:
  std::vector<std::string> failures_;
  std::optional<int> first_failed_wave_, first_pending_wave_;
};

// Sets one condition in a list and leaves the others. Its lastTransitionTime moves only when its status does.
void set_condition(Json& conditions, Json condition, WallTime now);

}  // namespace hubtether::rules
