// Tells whether a JSON patch has been run on an object. A step that adds to a list or removes by index does something
// new each time, so such a patch leaves a mark on its target, in the same write, that says what it did. Pure.
#pragma once

#include <set>

#include "hubtether/core/field_path.h"

namespace hubtether::apply {

// `steps` and `live` must outlive it.
class JsonPatch {
 public:
  enum class Effect { unrecorded, there, partly_there, gone };

  // `id` stays the same for as long as the patch does.
  JsonPatch(const Json& steps, const std::string& id, const Json& live);

  // Of the steps that lengthen or shorten a list, by the mark.
  Effect recorded_effect() const;
  const std::string& mark() const { return mark_; }

  // The steps that mean the same after those. Run again, they only repair drift.
  Json repeatable_steps() const;

  // For a patch that the server refuses: whether that is because the object is as the patch would leave it.
  bool shows_effect() const;

  // `after` is the result of a dry run. If its lists have only gained what they had already, in that order, this is
  // `after` with those lists as they were.
  std::optional<Json> without_repeats(Json after) const;

  bool needs_mark() const { return !resized_.empty(); }

  // `steps`, which lead to `after`, and then the mark. That is true only while the lists are as they were read.
  Json with_mark(Json steps, const Json& after) const;

 private:
  bool shows_effect_of(std::size_t index) const;

  const Json& steps_;
  const Json& live_;
  std::string mark_;
  std::set<FieldPath> resized_;  // lists
  std::set<FieldPath> shifted_;  // those in which an index no longer means the item that it did
};

// A patch that replaces the annotations takes the marks along, and their patches would run again. This puts them back
// into `after`, its result. If there were any, it returns a JSON patch to send instead.
std::optional<Json> keep_patch_marks(const Json& live, Json& after);

}  // namespace hubtether::apply
