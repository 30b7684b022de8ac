#include "check_standby.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/marks.h"

namespace hubtether::admin {
namespace {

bool is_mirrored(const Json& record) {
  return at(record, "metadata", "labels").contains(marks::kubeslice_mirror_label);
}

bool is_owned_on_worker(const table::HubDesired* winner) {
  return winner != nullptr && winner->object->key.side == rules::Side::worker && rules::is_owned(winner->object->mode);
}

struct Gap {
  std::size_t older = 0, lost = 0;  // what the worker would have to give up
  std::size_t unsynced = 0;         // the hub lacks them too, but so does the worker, as before the agent's first run
  std::size_t differing = 0;
};

// The dry run follows hub 0. That is the Active, or `hub` itself if there is none.
Gap gap_of(const plan::View& view, std::size_t hub) {
  Gap gap;
  for (const report::Difference& difference : report::differences_under(view, hub)) {
    gap.older += difference.is_rollback ? 1 : 0;
    gap.lost += hub == 0 && difference.action == plan::Action::prune ? 1 : 0;
  }
  for (const table::Entry& entry : view.objects.entries()) {
    const table::HubDesired *active = entry.second.winner(0), *standby = entry.second.winner(hub);
    if (!is_owned_on_worker(active) && !is_owned_on_worker(standby)) continue;
    if (standby == nullptr) {
      ++(entry.second.live && entry.second.live->owned ? gap.lost : gap.unsynced);
    } else if (active == nullptr || active->object->digest != standby->object->digest) {
      gap.differing += view.guard.would_hold(entry, hub) ? 0 : 1;
    }
  }
  return gap;
}

}  // namespace

Step check_content(const plan::View& view, std::size_t hub, const std::string& name) {
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    const CacheState& state = view.caches.of_hub(hub)[rule].state;
    if (state.whole() || !view.rules[rule].syncs_objects) continue;
    return {name, "content", Grade::failed, "rule " + view.rules[rule].name + ": " + state.error,
            "let the agent list its sources there"};
  }
  const Gap gap = gap_of(view, hub);
  const std::string detail = fmt::format("objects that it has older: {}, lacks: {}, has otherwise: {}", gap.older,
                                         gap.lost + gap.unsynced, gap.differing);
  if (gap.older + gap.lost > 0) {
    return {
        name, "content", Grade::failed, detail,
        fmt::format("see `hubtether diff {0}`; repair what copies to that hub, or apply `hubtether rescue {0}` there",
                    name)};
  }
  if (gap.unsynced > 0) return {name, "content", Grade::warning, detail, "copy the Active hub's sources to it"};
  return {name, "content", Grade::ok, detail};
}

std::optional<Step> check_kubeslice_mirror(const std::string& name, const Json& record, bool names_itself,
                                           const Json& active_record) {
  const bool is_kubeslice = text_at(record, "apiVersion").starts_with("controller.kubeslice.io/");
  if (!is_kubeslice || is_mirrored(record) || !(names_itself || is_mirrored(active_record))) return std::nullopt;
  return Step{name, "mirror", Grade::warning,
              fmt::format("it was demoted, and KubeSlice's mirror no longer updates it: its Cluster lacks the label {}",
                          marks::kubeslice_mirror_label),
              "empty its project, so that the mirror makes the objects again; see \"Failing back\" in the runbook"};
}

}  // namespace hubtether::admin
