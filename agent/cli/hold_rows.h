// What the commands for holds share, on a worker and for the fleet.
#pragma once

#include "commands.h"
#include "output.h"

namespace hubtether::cli {

Cell time_left(const holds::HoldTerms& terms);
Json hold_json(const admin::HoldRow& row);
Json holds_json(const std::vector<admin::HoldRow>& rows);
Result<> check_selection(const Options& options);  // the error is one of usage

}  // namespace hubtether::cli
