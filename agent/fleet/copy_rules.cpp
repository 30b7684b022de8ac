#include "hubtether/fleet/copy_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::fleet {
namespace {

constexpr std::size_t of_records = 0;  // the collection

std::string why_unsure(const SourceTable& table, const std::string& name, std::size_t hub, std::size_t collection) {
  for (const std::size_t each : {of_records, table.reports(), collection}) {
    if (const std::string why = table.why_unsure(hub, each); !why.empty()) return fmt::format("{}: {}", name, why);
  }
  return "";
}

// It copies its own kinds, and the credentials beside them, and never updates a copy that it has not made.
bool is_left_to_kubeslice(const CopyContext& context, const CopyStep& step, const Copy* standby) {
  if (standby != nullptr && standby->labels.contains(marks::kubeslice_mirror_label)) return true;
  if (context.file.hub_kind() != HubKind::kubeslice || step.is_record) return false;
  const SourceRef& source = step.source;
  constexpr std::array credentials{"Secret", "ServiceAccount", "Role", "RoleBinding"};
  return group_of(source.api_version).ends_with("kubeslice.io") ||
         (source.ns == context.file.namespace_for(step.workers.front()) &&
          std::ranges::count(credentials, source.kind) > 0);
}

void add_readers_of_set(const CopyContext& context, const SourceRef& set, std::vector<std::string>& workers) {
  for (const auto* reader : context.readership.readers(set, {})) workers.push_back(reader->worker);
}

void add_readers(const CopyContext& context, const SourceRef& source, const Copy* copy,
                 std::vector<std::string>& workers) {
  if (copy == nullptr || !copy->is_source || copy->is_terminating) return;
  for (const auto* reader : context.readership.readers(source, copy->labels)) workers.push_back(reader->worker);
  for (const SourceRef& set : context.table.sets_mapping(source)) add_readers_of_set(context, set, workers);
}

// One source on all hubs, as one standby sees it.
class Comparison {
 public:
  Comparison(const CopyContext& context, const SourceRef& source, const SourceTable::Row& row, std::size_t to)
      : context_(context), row_(row), step_{.source = source, .to = to, .is_record = context.table.is_record(source)} {}

  std::optional<CopyStep> run() {
    find_workers();
    const auto follows_another = [this](const std::string& worker) {
      return context_.directions.at(worker).from != step_.to;
    };
    const auto first = std::ranges::find_if(step_.workers, follows_another);
    if (first == step_.workers.end()) return std::nullopt;
    step_.from = context_.directions.at(*first).from;
    const bool is_wanted = is_read_[step_.from];
    if (step_.is_record ? !is_wanted || !is_read_[step_.to] : !is_wanted && !is_read_[step_.to]) return std::nullopt;
    if (is_left_to_kubeslice(context_, step_, copy(step_.to))) return std::nullopt;

    step_.from_version = row_.hubs[step_.from].version;
    step_.from_record = context_.table.record_uid(step_.from, *first);
    if (copy(step_.to) != nullptr) step_.to_version = row_.hubs[step_.to].version;
    if (is_wanted) step_.content = content(step_.from);
    step_.action = !is_wanted ? CopyAction::remove : copy(step_.to) == nullptr ? CopyAction::create : action_for_two();
    find_obstacle();
    if (step_.is_in_step() && step_.obstacle != CopyObstacle::none) step_.action = CopyAction::none;
    return std::move(step_);
  }

 private:
  const Copy* copy(std::size_t hub) const { return row_.hubs[hub].copy.get(); }
  const Digest& content(std::size_t hub) const { return step_.is_record ? copy(hub)->attributes : copy(hub)->content; }
  const std::string& name(std::size_t hub) const { return context_.file.common().hubs[hub].name; }
  Digest keyed(std::size_t by, std::size_t of) const {
    return CopyMark::keyed(context_.table.hub(by).identity, content(of));
  }

  bool is_only_here() const {
    return std::ranges::count_if(row_.hubs, [](const Slot& slot) { return slot.copy != nullptr; }) == 1;
  }

  void find_workers() {
    std::vector<std::string>& workers = step_.workers;
    for (std::size_t hub = 0; hub < row_.hubs.size(); ++hub) {
      const std::size_t before = workers.size();
      if (!step_.is_record) add_readers(context_, step_.source, copy(hub), workers);
      if (step_.is_record && copy(hub) != nullptr && !copy(hub)->is_terminating) workers.push_back(step_.source.name);
      // A Secret may go from the Active only after the last set has stopped mapping it.
      if (hub == step_.to && row_.was_mapped_by && copy(hub) != nullptr && is_only_here())
        add_readers_of_set(context_, *row_.was_mapped_by, workers);
      is_read_.push_back(workers.size() > before);
    }
    std::ranges::sort(workers);
    workers.erase(std::ranges::unique(workers).begin(), workers.end());
    // Hive has a cluster on one hub at a time, and copies its sets when it moves it.
    std::erase_if(workers, [this](const std::string& worker) {
      return !context_.directions.contains(worker) ||
             (context_.file.hub_kind() == HubKind::hive && !context_.roster.member(worker).has_record_on(step_.to));
    });
  }

  CopyAction action_for_two() const {
    const CopyMark& mark = copy(step_.to)->mark;
    if (content(step_.from) == content(step_.to)) return counts(mark) ? CopyAction::none : CopyAction::mark;
    const bool is_marked = mark.has == keyed(step_.from, step_.to);
    return is_marked && mark.from == keyed(step_.from, step_.from) ? CopyAction::none : CopyAction::change;
  }

  // The Active has gone back to before the copy was made, or its watch is late.
  bool is_ahead(const CopyMark& mark) const {
    const std::size_t collection = context_.table.collection_of(step_.source);
    return is_later(mark.version, copy(step_.from) != nullptr ? step_.from_version
                                                              : context_.table.hub(step_.from).versions[collection]);
  }

  // It is for what the standby has, and the Active has not been restored since.
  bool counts(const CopyMark& mark) const {
    const auto is_named = [&](const std::string& worker) {
      return context_.table.record_uid(step_.from, worker) == mark.record;
    };
    return mark.has == keyed(step_.from, step_.to) && !is_ahead(mark) && std::ranges::any_of(step_.workers, is_named);
  }

  bool was_on_active() const {
    if (row_.is_in_doubt) return false;
    // What no watch saw may be a restore from a backup, which the workers would show by their holds.
    const auto holds = [this](const std::string& worker) { return context_.directions.at(worker).has_holds; };
    if (!row_.hubs[step_.from].was_watched && std::ranges::any_of(step_.workers, holds)) return false;
    return row_.agreed == content(step_.to) || counts(copy(step_.to)->mark) ||
           (copy(step_.from) != nullptr && copy(step_.from)->mark.from == keyed(step_.to, step_.to));
  }

  void block(CopyObstacle obstacle, std::string why) {
    if (step_.obstacle != CopyObstacle::none || why.empty()) return;
    step_.obstacle = obstacle;
    step_.why = std::move(why);
  }

  void find_obstacle() {
    const std::size_t collection = context_.table.collection_of(step_.source);
    for (const std::size_t hub : {step_.from, step_.to})
      block(CopyObstacle::waiting, why_unsure(context_.table, name(hub), hub, collection));
    step_.is_sure = step_.obstacle == CopyObstacle::none;
    for (const std::string& worker : step_.workers) {
      const std::size_t from = context_.directions.at(worker).from;
      if (from != step_.from)
        block(CopyObstacle::split, "its workers follow both " + name(step_.from) + " and " + name(from));
    }
    for (const std::string& worker : step_.workers)
      block(CopyObstacle::waiting, context_.directions.at(worker).obstacle);
    for (const std::size_t hub : {step_.from, step_.to}) {
      if (copy(hub) != nullptr && copy(hub)->is_relocating)
        block(CopyObstacle::waiting, "it is being relocated on " + name(hub));
    }
    if (step_.is_in_step() || step_.action == CopyAction::create || step_.obstacle != CopyObstacle::none) return;
    if (copy(step_.to)->is_terminating) block(CopyObstacle::waiting, "it is being deleted on " + name(step_.to));
    if (step_.action == CopyAction::remove && rules::is_cascading(step_.source.key()))
      block(CopyObstacle::cascading, "deleting it would take other objects along; do that yourself");
    if (!was_on_active())
      block(CopyObstacle::unknown, name(step_.from) + " is not known to have had what " + name(step_.to) + " has");
  }

  const CopyContext& context_;
  const SourceTable::Row& row_;
  CopyStep step_;
  std::vector<bool> is_read_;  // by hub
};

}  // namespace

std::optional<Direction> direction_of(const std::string& worker, const Member& member, const SourceTable& table,
                                      const election::Settings& settings) {
  const auto first =
      std::ranges::find_if(member.records, [](const auto& each) { return !each.second.read.complete(); });
  if (!member.in_fleet || first == member.records.end()) return std::nullopt;
  const auto followed = followed_by(member, settings);
  Direction direction{followed ? followed->hub : first->first};
  const std::string& name = settings.hubs[direction.from].name;
  const hub::WorkerReport* report = member.why_silent().empty() ? &member.latest->report : nullptr;
  direction.has_holds = member.latest && member.latest->report.held > 0;

  for (std::size_t hub = 0; !followed && hub < direction.from; ++hub) {
    if (!table.why_unsure(hub, of_records).empty())
      direction.obstacle = worker + " may follow " + settings.hubs[hub].name;
  }
  if (!member.has_record_on(direction.from)) {
    direction.obstacle = name + " has no record of " + worker;
  } else if (const auto& claim = member.records.at(direction.from).claim();
             claim && election::named_by(settings, *claim) != direction.from) {
    direction.obstacle = name + " does not name itself for " + worker;
  } else if (report != nullptr && !report->active.empty() && report->active != name) {
    direction.obstacle = worker + " follows " + report->active + ", and the claims name " + name;
  }
  for (const auto& [hub, record] : member.records) {
    if (!record.read.freeze.empty() && !record.read.complete())
      direction.obstacle = worker + " is frozen on " + settings.hubs[hub].name;
  }
  return direction;
}

std::optional<CopyStep> step_for(const CopyContext& context, const SourceRef& source, const SourceTable::Row& row,
                                 std::size_t to) {
  return Comparison(context, source, row, to).run();
}

}  // namespace hubtether::fleet
