// What happens to the records: promotions, lost claims, pauses and Hive's relocations.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

std::optional<Claim> claim_on(Stage& stage, HubId hub) {
  return stage.world.record(hub).get().value_or(Record{}).claim;
}

bool is_live(Stage& stage, HubId hub) {
  const auto record = stage.world.record(hub).get();
  return record && !record->complete();
}

bool claims_itself(Stage& stage, HubId hub) { return is_live(stage, hub) && stage.world.record(hub).get()->names(hub); }

std::int64_t date_on(Stage& stage, HubId hub) { return stage.world.store(hub).clock().seconds; }

// Only a fleet of two hubs relocates.
HubId other(HubId hub) { return 1 - hub; }

void set_claim(Stage& stage, HubId hub, std::optional<Claim> claim) {
  stage.world.record(hub).amend([&](Record& record) { record.claim = claim; });
}

void set_relocation(Stage& stage, HubId hub, Relocation relocation) {
  stage.world.record(hub).amend([&](Record& record) { record.relocation = relocation; });
}

// An emergency fix does not wait for the agent to switch.
void perhaps_revert(Stage& stage) {
  if (stage.random.one_in(2)) return;
  stage.random.one_in(2) ? revert(stage) : stage.within(1s, [&stage] { revert(stage); });
}

// What the fence is for: a change on the heels of a freeze or a concession.
void edit_at_once(Stage& stage, HubId hub) {
  stage.within(5ms, [&stage, hub] {
    if (stage.setup.has(Rule::up) && stage.random.one_in(4)) return edit_upward(stage);
    stage.random.one_in(8) ? drift(stage) : edit(stage, hub);
  });
}

void abort_relocation(Stage& stage, HubId from) {
  stage.within(10s, [&stage, from] {
    set_relocation(stage, from, Relocation::none);
    stage.relocating = false;
  });
}

// An operator takes back a move that was complete. With claims, the new hub stays as a standby.
void roll_back_relocation(Stage& stage, HubId from) {
  stage.within(5s, [&stage, from] {
    stage.setup.claims ? set_relocation(stage, other(from), Relocation::none) : stage.world.record(other(from)).erase();
    abort_relocation(stage, from);
  });
}

// The old hub's namespace goes, with the record first or last.
void tear_down(Stage& stage, HubId hub) {
  if (stage.random.one_in(2)) stage.world.record(hub).erase();
  erase_sources(stage, hub);
  if (stage.random.one_in(2)) stage.world.record(hub).erase();
  stage.relocating = false;
}

void complete_relocation(Stage& stage, HubId from) {
  set_relocation(stage, from, Relocation::complete);
  if (stage.random.one_in(4)) return roll_back_relocation(stage, from);
  stage.active = other(from);
  stage.within(5s, [&stage, from] {
    set_relocation(stage, stage.active, Relocation::none);
    if (stage.setup.claims && stage.random.one_in(2)) promote(stage, stage.active);
    perhaps_revert(stage);
    stage.within(5s, [&stage, from] { tear_down(stage, from); });
  });
}

void copy_for_relocation(Stage& stage, HubId from) {
  copy_sources(stage, from, other(from));
  const Record record = stage.world.record(from).get().value_or(Record{});
  stage.world.record(other(from))
      .put({.claim = record.claim, .relocation = Relocation::incoming, .profile = record.profile});
  const bool completes = !stage.random.one_in(4);
  stage.within(5s, [&stage, from, completes] {
    if (completes) return complete_relocation(stage, from);
    stage.world.record(other(from)).erase();
    abort_relocation(stage, from);
  });
}

}  // namespace

void create_records(Stage& stage) {
  stage.active = stage.any_hub();
  if (!stage.setup.claims) return stage.world.record(stage.active).put({});
  const Claim claim{stage.active, date_on(stage, stage.active) - 60};
  for (const HubId hub : stage.setup.hubs) stage.world.record(hub).put({claim});
}

void promote(Stage& stage, HubId hub) {
  stage.active = hub;
  set_claim(stage, hub, Claim{hub, date_on(stage, hub)});
}

// The old hub may be cut off first, and it may never concede, which is a split brain.
void fail_over_to(Stage& stage, HubId to) {
  if (stage.relocating || to == stage.active || !is_live(stage, to)) return;
  if (stage.random.one_in(2)) cut(stage, stage.active);
  promote(stage, to);
  perhaps_revert(stage);
  for (const HubId hub : stage.standbys()) {
    if (stage.random.one_in(2)) continue;
    stage.within(15s, [&stage, hub, to] {
      if (stage.active != to || !claims_itself(stage, to)) return;
      set_claim(stage, hub, claim_on(stage, to));
      edit_at_once(stage, hub);
    });
  }
}
void fail_over(Stage& stage) { fail_over_to(stage, stage.any_standby()); }

// As when its endpoint or its CA changes.
void promote_again(Stage& stage) {
  if (stage.relocating || !claims_itself(stage, stage.active)) return;
  promote(stage, stage.active);
  perhaps_revert(stage);
}

void drop_claim(Stage& stage) {
  const HubId hub = stage.any_hub();
  if (!is_live(stage, hub) || !claim_on(stage, hub)) return;
  stage.within(30s, [&stage, hub, claim = claim_on(stage, hub)] {
    if (is_live(stage, hub) && !claim_on(stage, hub)) set_claim(stage, hub, claim);
  });
  set_claim(stage, hub, std::nullopt);
}

void pause_sync(Stage& stage) {
  const Slot<Record> slot = stage.world.record(stage.active);
  slot.amend([](Record& record) { record.paused = true; });
  edit_at_once(stage, stage.active);
  stage.within(longest_fault, [slot] { slot.amend([](Record& record) { record.paused = false; }); });
}

// As Hive does it. Each step may follow the last within a millisecond, or after seconds.
void relocate(Stage& stage) {
  if (stage.relocating || stage.setup.hubs.size() > 2) return;
  stage.relocating = true;
  const HubId from = stage.active;
  set_relocation(stage, from, Relocation::outgoing);
  edit_at_once(stage, from);
  if (stage.random.one_in(4)) return abort_relocation(stage, from);
  stage.within(5s, [&stage, from] { copy_for_relocation(stage, from); });
}

// The operator mends no more than the design asks of them: a split brain stays, and the newer claim must win it.
void mend_claims(Stage& stage) {
  if (!stage.setup.claims) return;
  if (!claims_itself(stage, stage.active)) promote(stage, stage.active);
  for (const HubId hub : stage.standbys()) {
    if (claims_itself(stage, hub) && claim_on(stage, hub)->beats(*claim_on(stage, stage.active))) stage.active = hub;
  }
  for (const HubId hub : stage.standbys()) {
    if (!claims_itself(stage, hub)) set_claim(stage, hub, claim_on(stage, stage.active));
  }
}

}  // namespace hubtether::sim
