#include "hubtether/fleet/rollout.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"

namespace hubtether::fleet {
namespace {

// A report is the worker's word, and must not use up the numbers.
constexpr Revision furthest_reported = 1'000'000;
// An object's annotations hold 256 KiB, and a bundle has two selectors.
constexpr std::size_t max_selector_size = std::size_t{120} << 10;

template <typename Test>
Recipients those_of(Recipients workers, const Test& test) {
  std::erase_if(workers, [&](const Recipient* worker) { return !test(*worker); });
  return workers;
}

Recipients everyone_in(const std::vector<Recipient>& fleet) {
  Recipients all;
  for (const Recipient& worker : fleet) all.push_back(&worker);
  return all;
}

// The fleet is one array, by name, so its addresses are in that order too.
bool includes(const Recipients& all, const Recipients& some) { return std::ranges::includes(all, some); }

Recipients given(Revision revision, const History& history, Recipients among) {
  return those_of(std::move(among), [&](const Recipient& worker) { return history.was_given(worker, revision); });
}

Revision highest_reported(const std::string& app, const BundleRule& rule, const std::vector<Recipient>& fleet,
                          Revision most) {
  Revision highest = 0;
  for (const Recipient& worker : fleet) {
    const auto& latest = worker.member->latest;
    const AppStatus* status = latest ? latest->report.find_app(rule.name(), app) : nullptr;
    if (status != nullptr && status->revision <= most) highest = std::max(highest, status->revision);
  }
  return highest;
}

bool has_only(Revision revision, const std::string& digest, const History& history) {
  return std::ranges::all_of(history.by_namespace(), [&](const auto& in_namespace) {
    return std::ranges::all_of(in_namespace.second, [&](const StoredBundle& each) {
      return each.revision != revision || (each.is_live && each.is_managed && each.digest == digest);
    });
  });
}

// Those that have the revision already come first, so that a second run finds the same. The silent come last.
Recipients share_of(Recipients left, std::size_t count, Revision revision, const History& history) {
  std::ranges::sort(left, {}, [&](const Recipient* worker) {
    return std::tuple(!history.was_given(*worker, revision), !worker->member->why_silent().empty(), worker);
  });
  left.resize(std::min(count, left.size()));
  std::ranges::sort(left);
  return left;
}

std::string selector_at(const RolloutPlan& plan, std::size_t stage, const History::Bundles& stored,
                        const Recipients& reached) {
  const Recipients due = plan.workers_up_to(stage);
  const bool is_last = stage + 1 == plan.stages.size() && includes(plan.audience.workers, reached);
  if (is_last && plan.audience.selector.empty()) return "";
  Recipients all;
  std::ranges::set_union(reached, due, std::back_inserter(all));
  const StoredBundle* enough = nullptr;
  for (const StoredBundle& bundle : stored) {
    const bool covers = bundle.revision == plan.revision &&
                        std::ranges::all_of(all, [&](const Recipient* worker) { return bundle.selects(*worker); });
    if (covers && (enough == nullptr || enough->names_workers() || bundle.workers.empty())) enough = &bundle;
  }
  if (enough != nullptr && !(is_last && enough->names_workers())) return enough->workers;
  return is_last ? plan.audience.selector : selector_naming(names_of(all));
}

// By the revision that each stood on before `latest`. Those that had none are left out.
std::map<Revision, Recipients> by_revision_before(Revision latest, const Recipients& workers, const History& history) {
  std::map<Revision, Recipients> groups;
  for (const Recipient* worker : workers) {
    const History::Bundles& all = history.in(worker->ns);
    const auto before = std::ranges::find_if(
        all, [&](const StoredBundle& each) { return each.revision < latest && each.selects(*worker); });
    if (before != all.end() && before->removal == Removal::none) groups[before->revision].push_back(worker);
  }
  return groups;
}

// As wide as it can be without changing any other worker, so that one which is enrolled later gets the rollback too.
Audience audience_going_back(const Recipients& group, Revision source, const Audience& widest, const History& history,
                             const std::vector<Recipient>& fleet) {
  const Recipients spared = those_of(widest.workers, [&](const Recipient& worker) {
    const StoredBundle* standing = history.standing_for(worker);
    return !std::ranges::binary_search(group, &worker) && (standing == nullptr || standing->revision != source);
  });
  if (spared.size() >= group.size()) return Audience::of(selector_naming(names_of(group)), fleet);
  if (spared.empty()) return widest;
  const std::string except = fmt::format("{} notin ({})", marks::worker_label, join(names_of(spared), ","));
  return Audience::of(widest.selector.empty() ? except : widest.selector + "," + except, fleet);
}

Result<Rollback> from_one_bundle(Rollback rollback, const History& history) {
  const StoredBundle& source = rollback.source;
  const auto is_other_part = [&](const auto& each) {
    return each.revision == source.revision && each.name != source.name;
  };
  if (std::ranges::none_of(history.in(source.ns), is_other_part)) return rollback;
  return fail(
      fmt::format("revision {} is made of several bundles; ship their files with `fleet apply`", source.revision));
}

}  // namespace

Result<StageOption> StageOption::parse(const std::string& text) {
  StageOption option{std::string(trim(text))};
  const std::string expected =
      "--stage \"" + shorten(text, 80) + "\": expected labels, such as ring=canary, or 1% to 100%";
  if (option.text.ends_with('%')) {
    option.percent = parse_unsigned(option.text.substr(0, option.text.size() - 1)).value_or(0);
    return option.percent >= 1 && option.percent <= 100 ? Result<StageOption>(option) : fail(expected);
  }
  const auto selector = Selector::parse(option.text);
  if (!selector || option.text.empty()) return fail(expected);
  option.selector = *selector;
  return option;
}

Audience Audience::naming(const Recipients& workers) { return {selector_naming(names_of(workers)), workers}; }

Audience Audience::of(std::string selector, const std::vector<Recipient>& fleet) {
  const auto parsed = Selector::parse(selector);
  return {std::move(selector), those_of(everyone_in(fleet), [&](const Recipient& worker) {
            return parsed && worker.is_selected_by(*parsed);
          })};
}

Recipients RolloutPlan::workers_up_to(std::size_t stage) const {
  Recipients all;
  for (const Stage& each : stages | std::views::take(stage + 1))
    std::ranges::copy(each.workers, std::back_inserter(all));
  std::ranges::sort(all);
  return all;
}

void choose_revision(RolloutPlan& plan, const std::string& digest, const History& history, const BundleRule& rule,
                     const std::vector<Recipient>& fleet, Revision taken) {
  const Revision latest = history.empty() ? 0 : history.latest()->revision;
  const Revision highest =
      std::max({latest, taken, highest_reported(plan.app, rule, fleet, latest + furthest_reported)});
  const Recipients reached = given(latest, history, everyone_in(fleet));
  const bool fits =
      !rule.is_shared() || includes(plan.audience.workers, reached) || includes(reached, plan.audience.workers);
  plan.is_new = !(latest > 0 && latest == highest && has_only(latest, digest, history) && fits);
  plan.revision = plan.is_new ? highest + 1 : latest;
}

Result<> plan_stages(RolloutPlan& plan, const std::vector<StageOption>& options, const History& history) {
  const Recipients& all = plan.audience.workers;
  Recipients left = all;
  plan.stages.clear();
  for (const StageOption& option : options) {
    const auto is_selected = [&](const Recipient& worker) { return worker.is_selected_by(*option.selector); };
    if (option.selector && those_of(all, is_selected).empty())
      return fail("--stage " + option.text + " selects none of the " + counted(all.size(), "worker"));
    const std::size_t done = all.size() - left.size(),
                      total = std::max((all.size() * option.percent + 99) / 100, done + 1);
    Recipients workers =
        option.selector ? those_of(left, is_selected) : share_of(left, total - done, plan.revision, history);
    std::erase_if(left, [&](const Recipient* worker) { return std::ranges::binary_search(workers, worker); });
    if (!workers.empty()) plan.stages.push_back({option.text, std::move(workers)});
  }
  // A percentage must not make a last stage that cannot pass.
  const auto is_silent = [](const Recipient* worker) { return !worker->member->why_silent().empty(); };
  if (!plan.stages.empty() && plan.stages.back().name.ends_with('%') && std::ranges::all_of(left, is_silent)) {
    std::ranges::copy(std::exchange(left, {}), std::back_inserter(plan.stages.back().workers));
    std::ranges::sort(plan.stages.back().workers);
  }
  if (!left.empty()) plan.stages.push_back({plan.stages.empty() ? "all" : "the rest", std::move(left)});

  const auto has_it = [&](const Recipient* worker) { return history.was_given(*worker, plan.revision); };
  const auto begun = [&](const Stage& stage) { return std::ranges::all_of(stage.workers, has_it); };
  plan.first_stage =
      std::max<std::ptrdiff_t>(std::ranges::find_if_not(plan.stages, begun) - plan.stages.begin() - 1, 0);
  const std::string named =
      plan.stages.size() > 1 ? selector_naming(names_of(plan.workers_up_to(plan.stages.size() - 2))) : "";
  if (std::max(named.size(), plan.audience.selector.size()) <= max_selector_size) return {};
  return fail("the names of that many workers do not fit into a bundle's selector; make the last stage larger");
}

std::map<std::string, std::string> copies_at(const RolloutPlan& plan, std::size_t stage, const History& history,
                                             const BundleRule& rule, const std::vector<Recipient>& fleet) {
  const Recipients reached = given(plan.revision, history, everyone_in(fleet));
  const std::string& shared = plan.audience.workers.front()->ns;
  if (rule.is_shared()) return {{shared, selector_at(plan, stage, history.in(shared), reached)}};
  std::map<std::string, std::string> copies;
  for (const Recipients& workers : {reached, plan.workers_up_to(stage)}) {
    for (const Recipient* worker : workers) copies.emplace(worker->ns, "");
  }
  return copies;
}

Result<Rollback> plan_rollback(const History& history, const std::vector<Recipient>& fleet, std::optional<Revision> to,
                               const std::optional<Audience>& chosen) {
  const auto revisions = history.revisions();
  const Recipients everyone = chosen ? chosen->workers : everyone_in(fleet);
  const auto with = [&](Revision revision) { return given(revision, history, everyone); };
  const auto last = std::ranges::find_if(revisions, [&](const auto& each) { return !with(each.first).empty(); });
  if (last == revisions.end()) return fail("no hub has a revision of it for these workers");
  const StoredBundle& latest = *last->second;
  const Recipients reached = with(latest.revision);
  Audience audience = chosen.value_or(Audience::of(latest.target, fleet));
  if (!includes(audience.workers, reached)) {  // several commands have shipped it, or labels have changed since
    Recipients both;
    std::ranges::set_union(audience.workers, reached, std::back_inserter(both));
    audience = Audience::naming(both);
  }
  if (to && (!revisions.contains(*to) || revisions.at(*to)->removal != Removal::none))
    return fail(fmt::format("no hub has the content of revision {}", *to));
  if (to) return from_one_bundle({*revisions.at(*to), *to, audience}, history);
  if (latest.is_unfinished && latest.rollback_to) return Rollback{latest, *latest.rollback_to, audience};

  const auto groups = by_revision_before(latest.revision, reached, history);
  if (groups.empty())
    return fail(fmt::format("{} had no revision before {}; `hubtether fleet delete` takes it away",
                            some_of(names_of(reached)), latest.revision));
  const auto& [source, group] =
      *std::ranges::max_element(groups, {}, [](const auto& each) { return each.second.size(); });
  Rollback rollback{*revisions.at(source), source, audience_going_back(group, source, audience, history, fleet)};
  std::ranges::set_difference(reached, group, std::back_inserter(rollback.others));
  return from_one_bundle(std::move(rollback), history);
}

}  // namespace hubtether::fleet
