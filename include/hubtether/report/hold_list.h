// Lists every hold by name. Pure.
#pragma once

#include "hubtether/plan/planner.h"
#include "hubtether/report/report.h"

namespace hubtether::report {

using holds::Hold, holds::ObjectId;

// Also those that have been approved or disowned, until that is carried out. It passes over every object.
holds::HoldList list_holds(const plan::Planner& planner, MonoTime now);

// Adds what an earlier list had and this one lacks, as long as it is still held. For use while lists are missing.
void add_unseen(holds::HoldList& list, const holds::HoldList& earlier, const View& view);

}  // namespace hubtether::report
