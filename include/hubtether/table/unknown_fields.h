// Objects that were written without the fields that their server does not know. They are sent again once it may have
// learnt those. One object of each sort goes first, so that a server that has not costs few requests. Pure.
#pragma once

#include "hubtether/table/object_table.h"

namespace hubtether::table {

// The schema of that kind may have changed.
void probe_unknown_fields(ObjectTable& objects, const rules::WatchSpec& kind);

// What a write, or the dry run of one, has left out.
void note_unknown_fields(ObjectTable& objects, Entry& entry, const std::vector<std::string>& fields);

}  // namespace hubtether::table
