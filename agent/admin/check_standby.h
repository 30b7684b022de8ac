// The part of `check` that asks whether a hub which stands by has what the worker has.
#pragma once

#include "dry_run.h"
#include "hubtether/admin/inspect.h"

namespace hubtether::admin {

// `hub` is an index into the dry run's hubs.
Step check_content(const plan::View& view, std::size_t hub, const std::string& name);

// KubeSlice's mirror updates only the objects that it made. So a hub that was once Active stays as it was left.
std::optional<Step> check_kubeslice_mirror(const std::string& name, const Json& record, bool names_itself,
                                           const Json& active_record);

}  // namespace hubtether::admin
