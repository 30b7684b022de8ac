#include "hubtether/table/dating.h"

namespace hubtether::table {

bool Dating::update(const DesiredObject* before, const DesiredObject& desired, bool watched, bool followed) {
  const bool same_edition = before != nullptr && edition == desired.edition.id;
  const bool same_content = before != nullptr && before->content() == desired.content();
  if (same_edition && (same_content || desired.with_companions)) return false;
  const LastEdit& edit = desired.edition.edit;
  // The content changed by something else than a write of its source: the record's labels, or a part that was deleted.
  const bool is_indirect =
      !same_content && (same_edition || desired.edition.parts < parts) && edit.stamp.version <= edited.version;
  is_undated |= is_indirect && followed;
  if (!is_indirect) edited = {edit.touched_since && !watched ? 0 : edit.stamp.version, edit.stamp.seconds};
  edition = desired.edition.id;
  parts = desired.edition.parts;
  seen_to_change = before != nullptr || watched;
  return true;
}

}  // namespace hubtether::table
