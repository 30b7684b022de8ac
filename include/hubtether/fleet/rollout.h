// The plan of a rollout: its revision, its stages, and whom the stored bundles select at each. Pure.
//
// The hubs keep nothing but the bundles. Planning again from those finds the same revision, and the stage that it has
// reached.
#pragma once

#include "hubtether/fleet/history.h"

namespace hubtether::fleet {

struct StageOption {
  std::string text;
  std::optional<Selector> selector;
  std::size_t percent = 0;

  static Result<StageOption> parse(const std::string& text);  // the error is one of usage
};

struct Stage {
  std::string name;
  Recipients workers;  // but for those of earlier stages
};

// Whom a command is for.
struct Audience {
  std::string selector;  // empty for all workers, also those that are enrolled later
  Recipients workers;

  static Audience of(std::string selector, const std::vector<Recipient>& fleet);
  static Audience naming(const Recipients& workers);
};

struct RolloutPlan {
  std::string app;
  Revision revision = 0;
  bool is_new = true;
  Audience audience;
  std::vector<Stage> stages;
  std::size_t first_stage = 0;  // the last that an earlier run has begun

  Recipients workers_up_to(std::size_t stage) const;
};

// The latest revision, if it has this content and need not be taken from any worker. Else the next: above `taken`, all
// on the hubs, and all that workers report, as a hub that is gone may have had more.
void choose_revision(RolloutPlan& plan, const std::string& digest, const History& history, const BundleRule& rule,
                     const std::vector<Recipient>& fleet, Revision taken = 0);

// A percentage is of the whole audience, earlier stages included, and adds at least one worker.
Result<> plan_stages(RolloutPlan& plan, const std::vector<StageOption>& options, const History& history);

// What every hub is to have of this revision at that stage: the selector of its copy in each namespace. It never
// narrows, whatever an earlier run or another operator has written.
std::map<std::string, std::string> copies_at(const RolloutPlan& plan, std::size_t stage, const History& history,
                                             const BundleRule& rule, const std::vector<Recipient>& fleet);

struct Rollback {
  StoredBundle source;  // of the content
  Revision to = 0;
  Audience audience;
  Recipients others;  // they have the latest revision too, but had another before it
};

// Without `to`: back to what most workers of the latest revision had before it. A rollback that was interrupted goes on
// instead, or running it again would undo it. Without `chosen`, it is for the latest's audience.
Result<Rollback> plan_rollback(const History& history, const std::vector<Recipient>& fleet, std::optional<Revision> to,
                               const std::optional<Audience>& chosen);

}  // namespace hubtether::fleet
