// Names the fields that a write changes, but for the agent's marks. Never their values. Pure.
#pragma once

#include <string>
#include <vector>

#include "hubtether/core/json.h"

namespace hubtether::apply {

// Of a merge patch.
std::vector<std::string> fields_set_by(const Json& patch, const std::string& path = "");

std::vector<std::string> fields_changed(Json before, Json after);

}  // namespace hubtether::apply
