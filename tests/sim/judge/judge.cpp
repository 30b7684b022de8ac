#include "judge/judge.h"

namespace hubtether::sim {

void Judge::check_stored(const Write& write, const Version& stored) {
  // A slow hub can outlast the Lease's margin, so a write to a hub is judged only when it leaves.
  world_.outcome.require(world_.setup.is_upward(write.key) || world_.lease_holder() == stored.writer,
                         Invariant::one_writer, "agent-", stored.writer, " wrote object ", write.key,
                         " without the Lease");

  const auto barred = history_.barred_since(write.hub, write.pinned);
  world_.outcome.require(!barred || write.cause < *barred, Invariant::fence, "a change to object ", write.key,
                         " was carried out, though ", server_name(write.hub), " had frozen or conceded before it");
  check_ownership(write, stored);
  if (write.shipment) revisions_.written(write.hub, write.key, *write.shipment);
  if (!world_.setup.is_upward(write.key) && !is_shipped(write.key)) check_loss(write, stored);
  count(write, stored);
}

void Judge::check_ownership(const Write& write, const Version& stored) const {
  const Version* before = stored.previous;
  if (stored.serial == stored.born || is_agents(world_.setup.copy_server(write.key, write.hub), before)) return;
  if (stored.exists && stored.born == write.last_known_own) return;
  world_.outcome.require(stored.exists, Invariant::ownership, "object ", write.key,
                         " was deleted, and is not the agent's");

  // An adoption may begin with a write that leaves the marks as they are.
  const Copy was = Copy::from_json(before->object), is = Copy::from_json(stored.object);
  const bool by_a_set =
      (is.rule == Rule::sets || is.rule == was.rule) && history_.was_ever_wanted(write.hub, write.key, Rule::sets);
  const bool restored = was.labelled && was.names_itself;
  world_.outcome.require(world_.setup.adopt || by_a_set || restored, Invariant::ownership, "object ", write.key,
                         " was overwritten, and is not the agent's");
}

void Judge::check_loss(const Write& write, const Version& stored) {
  const bool is_unmarked = stored.exists && !Copy::from_json(stored.object).labelled;
  if (is_unmarked) return older_.disowned(write.key);
  if (!write.change || write.change->next == older_.on_worker(write.key)) return;
  const Change& change = *write.change;
  world_.outcome.require(!change.objection, Invariant::rollback, change.objection.value_or(""));
  losses_.written(write.key, change.left);
  if (change.next) wrong_holds_.written(write.key, *change.next, change.left);
  older_.written(write.key, change.next, change.replaced);
}

void Judge::count(const Write& write, const Version& stored) const {
  const bool upward = world_.setup.is_upward(write.key);
  world_.outcome.count(upward ? Event::write_up : Event::write_down);
  if (!stored.exists && upward) world_.outcome.count(Event::prune_up);
  if (!stored.exists || stored.serial == stored.born) return;
  const Copy was = Copy::from_json(stored.previous->object), is = Copy::from_json(stored.object);
  if (was.labelled && !is.labelled) world_.outcome.count(Event::disowning);
  if (was.rule && is.rule && was.rule != is.rule) world_.outcome.count(Event::move);
}

std::string Judge::difference_from(HubId hub) const {
  for (Key key = 0; key < world_.setup.keys(); ++key) {
    if (const std::string wrong = difference(hub, key); !wrong.empty()) return sentence("object ", key, ' ', wrong);
  }
  return revisions_.difference_from(hub);
}

std::string Judge::difference(HubId hub, Key key) const {
  const Setup& setup = world_.setup;
  const ServerId server = setup.copy_server(key, hub);
  const Version* version = world_.store(server).find(copy_address(server, key));
  const bool owned = is_agents(server, version);
  const Copy copy = version != nullptr ? Copy::from_json(version->object) : Copy{};

  std::vector<Want> wants = history_.wants_now(setup.source_server(key, hub), key);
  if (wants.empty()) return owned && !copy.keep ? "was never pruned" : "";

  // The first rule wins. Any of its sets will do.
  const auto rank = [&](const Want& want) { return std::ranges::find(setup.rules, rule_of(want.feed)); };
  const Rule winner = rule_of(std::ranges::min(wants, {}, rank).feed);
  std::erase_if(wants, [&](const Want& want) { return rule_of(want.feed) != winner; });
  if (version != nullptr && !owned && !setup.adopt && winner != Rule::sets) return "";
  const bool right = owned && std::ranges::count(wants, copy.as_content(), &Want::as_content) > 0;
  return right ? "" : sentence("never became ", wants.front().as_content());
}

}  // namespace hubtether::sim
