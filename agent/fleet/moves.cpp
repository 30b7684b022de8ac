#include "hubtether/fleet/moves.h"

namespace hubtether::fleet {

Move plan_move(const std::string& worker, const Member& member, const FleetFile& file, std::size_t target) {
  const std::string& hub_name = file.common().hubs[target].name;
  Move move{.worker = worker, .obstacle = obstacle_to(member, file, target)};
  move.was_there = member.follows(hub_name);
  if (!member.latest) return move;
  const hub::WorkerReport& report = member.latest->report;
  move.from = report.active;
  if (const hub::WorkerReport::Hub* hub = report.find_hub(hub_name)) move.forecast = hub->forecast;
  if (move.was_there) move.forecast = hub::WorkerReport::Forecast{};
  if (!move.obstacle.empty()) return move;
  if (const std::string& freeze = member.records.at(target).read.freeze; !freeze.empty()) {
    move.remark = "it will be Frozen there, by " + freeze;
  } else if (report.phase == to_string(election::Phase::Frozen)) {
    move.remark = "it is Frozen: " + report.reason;
  } else if (!move.forecast) {
    move.remark = "it has followed no hub since it started; `hubtether diff " + hub_name + "` on it can tell";
  }
  return move;
}

bool takes_claim(const Member& member, const FleetFile& file, std::size_t hub) {
  // Hive would copy a needless claim along with the record, and at the next relocation it would name the wrong hub.
  const bool is_needless = file.hub_kind() == HubKind::hive && member.records.size() == 1;
  return member.has_record_on(hub) && !is_needless;
}

}  // namespace hubtether::fleet
