#include "judge.h"

namespace hubtether::sim {
namespace {

template <typename... Parts>
void require(bool holds, Invariant invariant, const Parts&... what) {
  if (!holds) throw Violation{invariant, sentence(what...)};
}

}  // namespace

Judge::Judge(World& world) : world_(world) {
  for (Tenure& tenure : tenures_) tenure.absences.resize(world.setup.objects);
}

// Since when the hub's record has been gone, frozen or naming the other hub, without a break.
std::optional<Serial> Judge::barred_since(HubId hub) const {
  // A claim that names a relocated hub counts as no claim.
  const bool other_counts = std::ranges::none_of(world_.hubs[other(hub)].record.history(),
                                                 [](const auto& version) { return version.value.complete(); });
  std::optional<Serial> since = 0;
  for (const Version<Record>& version : world_.hubs[hub].record.history()) {
    const bool bars = !version.exists || version.value.frozen() || (other_counts && version.value.names(other(hub)));
    since = bars ? std::optional(since.value_or(version.serial)) : std::nullopt;
  }
  return since;
}

void Judge::admit(const Write& write) const {
  require(world_.lease.find()->holder == write.writer, Invariant::one_writer, write.writer, " wrote object ", write.key,
          " while the Lease was ", *world_.lease.find());

  const auto barred = barred_since(write.hub);
  require(!barred || write.cause < *barred, Invariant::fence, "a change to object ", write.key,
          " reached the worker, though ", hub_name(write.hub), " had frozen or conceded before it");

  const Copy* copy = world_.copies.find(write.key);
  const bool adopts = write.verb == Write::Verb::apply && world_.setup.adopt;
  require(copy == nullptr || copy->owned || adopts || write.verb == Write::Verb::release, Invariant::ownership,
          "object ", write.key, " was touched, and is not the agent's");
}

std::string Judge::difference_from(HubId hub) const {
  for (std::size_t key = 0; key < world_.setup.objects; ++key) {
    const Source* source = world_.hubs[hub].sources.find(key);
    const Copy* copy = world_.copies.find(key);
    const bool owned = copy != nullptr && copy->owned;
    if (source == nullptr && owned) return sentence("object ", key, " was never pruned");
    if (source == nullptr || (copy != nullptr && !owned && !world_.setup.adopt)) continue;
    if (!owned || copy->content != source->content) return sentence("object ", key, " never became ", *source);
  }
  return "";
}

Shadow::Shadow(Judge& judge, const Recollection& recollection)
    : judge_(judge), world_(judge.world_), recollection_(recollection) {
  for (View& view : views_) view.sources.resize(world_.setup.objects);
}

// What the agent hears.

void Shadow::read(HubId hub, Serial started, const std::optional<Version<Record>>& answer) {
  View& view = views_[hub];
  const auto record = answer && answer->exists ? std::optional(answer->value) : std::nullopt;
  view.read_started = started;
  view.read_arrived = world_.timeline.serial();
  if (record != view.record) view.claim_arrived = view.read_arrived;
  view.answered = answer.has_value();
  view.record = record;
  if (!record) return;
  watched(hub, *record);
  if (std::exchange(view.record_born, answer->born) != answer->born && hub == speaker_) set_speaker(std::nullopt);
}

void Shadow::watched(HubId hub, const Record& record) {
  if (record.complete()) recollection_.hubs[hub].complete = world_.timeline.serial();
}

void Shadow::listed(HubId hub, const Version<Source>& source) {
  views_[hub].sources[source.key] = {Fate::present, source.serial};
}

void Shadow::list_finished(HubId hub, const std::vector<Version<Source>>& list) {
  views_[hub].whole = true;
  for (const Version<Source>& source : list) {
    Shown& shown = views_[hub].sources[source.key];
    if (!source.exists && (shown.present() || shown.serial == 0)) shown = {.serial = source.serial};
  }
}

void Shadow::changed(HubId hub, const Version<Source>& source) {
  const Fate gone = hub != speaker_ ? Fate::missing : source.value.relocating ? Fate::released : Fate::deleted;
  views_[hub].sources[source.key] = {source.exists ? Fate::present : gone, source.serial};
}

// An object that still has its source loses the approval again in caught_up.
void Shadow::approved() {
  if (!recollection_.followed) return;
  for (Judge::Absence& absence : judge_.tenures_[*recollection_.followed].absences) absence.approved = true;
}

// The election.

bool Shadow::is_candidate(HubId hub) const {
  const auto& record = views_[hub].record;
  return record && !record->complete() && record->names(hub);
}

bool Shadow::has_left(HubId hub) const {
  return recollection_.hubs[hub].complete != 0 || (views_[hub].answered && !views_[hub].record);
}

void Shadow::note_records() {
  for (const HubId hub : both_hubs) {
    Serial& complete = recollection_.hubs[hub].complete;
    if (views_[hub].record && views_[hub].read_started > complete && !views_[hub].record->complete()) complete = 0;
  }
  for (const HubId hub : both_hubs) {
    const auto& record = views_[hub].record;
    if (!record || !record->claim || record->complete()) continue;
    Recollection::OfHub& known = recollection_.hubs[hub];
    if (std::exchange(known.claim, record->claim) != record->claim) known.weighed = known.conceded = false;
    known.conceded |= record->names(other(hub)) && recollection_.hubs[other(hub)].complete == 0;
  }
}

// A claim is new until the followed hub has been read after it.
void Shadow::weigh_claims() {
  const HubId followed = *recollection_.followed, rival = other(followed);
  if (is_candidate(followed)) {
    recollection_.followed_claim = views_[followed].record->claim;
    recollection_.hubs[followed].weighed = true;
  }
  if (is_candidate(rival) && views_[followed].read_started > views_[rival].claim_arrived) {
    recollection_.hubs[rival].weighed = true;
  }
}

void Shadow::check_switch(HubId from, HubId to) {
  if (!is_candidate(to)) {
    require(has_left(from), Invariant::election, hub_name(to),
            " was chosen without a claim, though the record had not left ", hub_name(from));
    return world_.count(Event::switch_without_claim);
  }
  const Claim& claim = *views_[to].record->claim;
  const auto& followed = recollection_.followed_claim;
  if (!followed || claim.beats(*followed)) return world_.count(Event::switch_by_newer_claim);

  const auto& last = recollection_.hubs[from].claim;
  const bool conceded = has_left(from) || (last && last->hub == to);
  const bool is_new = !recollection_.hubs[to].weighed && !is_candidate(from);
  require(conceded || is_new, Invariant::election, "the claim ", claim, " was followed, though ", *followed,
          " supersedes it");
  world_.count(Event::switch_by_older_claim);
}

void Shadow::set_speaker(std::optional<HubId> hub) {
  const auto before = std::exchange(speaker_, hub);
  if (!before || before == hub) return;
  for (Shown& shown : views_[*before].sources) {
    if (!shown.present()) shown.fate = Fate::missing;
  }
}

void Shadow::chose(std::optional<HubId> hub) {
  run_clock();
  if (views_[0].read_arrived == 0 || views_[1].read_arrived == 0) {
    return require(!hub, Invariant::election, "a hub was chosen before both had answered or timed out");
  }
  note_records();
  if (hub && hub != recollection_.followed) {
    if (recollection_.followed) check_switch(*recollection_.followed, *hub);
    recollection_.followed = hub;
    recollection_.followed_claim.reset();
  }
  if (hub || (speaker_ && views_[*speaker_].answered)) set_speaker(hub);
  if (!recollection_.followed) return;
  weigh_claims();
  const bool was_refusing = std::exchange(refusing_, !hub && is_candidate(other(*recollection_.followed)));
  if (refusing_ && !was_refusing) world_.count(Event::superseded_claim_refused);
  following_ = hub && reason_not_to_write(*hub) == nullptr;
}

// Writes.

const char* Shadow::reason_not_to_write(HubId hub) const {
  const auto& record = views_[hub].record;
  if (hub != recollection_.followed) return "is not the chosen hub";
  if (!record) return "did not answer with the record";
  if (record->frozen()) return "is frozen";
  if (recollection_.hubs[hub].conceded && recollection_.hubs[other(hub)].complete == 0) return "has conceded";
  return nullptr;
}

void Shadow::run_clock() {
  const Duration passed = world_.timeline.now() - std::exchange(clock_read_at_, world_.timeline.now());
  if (following_) judge_.tenures_[*recollection_.followed].following += passed;
}

Recollection Shadow::recollect() {
  run_clock();  // the timers of holds are stored with it
  return recollection_;
}

void Shadow::caught_up() {
  run_clock();
  for (const HubId hub : both_hubs) {
    Judge::Tenure& tenure = judge_.tenures_[hub];
    for (std::size_t key = 0; key < tenure.absences.size(); ++key) {
      if (hub != recollection_.followed || views_[hub].sources[key].present())
        tenure.absences[key] = {tenure.following};
    }
  }
}

// Returns when the hub first offered this content.
Serial Shadow::check_content(const Write& write) const {
  const auto& history = world_.hubs[write.hub].sources.history();
  const auto offer = std::ranges::find_if(history, [&](const Version<Source>& version) {
    return version.key == write.key && version.value == Source{.content = write.content};
  });
  require(offer != history.end(), Invariant::phase, "object ", write.key, " was written as v", write.content,
          ", which ", hub_name(write.hub), " has never had, or only while that object was frozen");
  return offer->serial;
}

void Shadow::check_mass(const Write& write) {
  const MonoTime now = world_.timeline.now();
  std::erase_if(prunes_, [&](const auto& prune) { return now - prune.first >= 1min || prune.second == write.uid; });
  const auto owned = std::ranges::count_if(world_.copies.latest(), [&](const Version<Copy>& copy) {
    return copy.exists && copy.value.owned && views_[write.hub].sources[copy.key].present();
  });
  prunes_.emplace_back(now, write.uid);
  require(prunes_.size() <= 10 || std::ssize(prunes_) <= owned, Invariant::deletion, prunes_.size(),
          " objects were pruned within a minute, unapproved, leaving ", owned);
}

void Shadow::check_prune(const Write& write) {
  const View& view = views_[write.hub];
  const Fate fate = view.sources[write.key].fate;
  require(fate != Fate::released, Invariant::deletion, "object ", write.key,
          " was pruned, though its source was relocated");
  require(view.whole && fate != Fate::present, Invariant::deletion, "object ", write.key, " was pruned, though ",
          hub_name(write.hub), " had not shown that its source is gone");

  const Judge::Tenure& tenure = judge_.tenures_[write.hub];
  const Judge::Absence& absence = tenure.absences[write.key];
  if (absence.approved) return world_.count(Event::prune_after_approval);
  check_mass(write);
  if (fate == Fate::deleted) return world_.count(Event::prune_of_deleted);

  const Duration waited = tenure.following - absence.since;
  require(waited >= world_.setup.hold, Invariant::deletion, "object ", write.key,
          " was pruned when merely missing for ", to_seconds(waited), " s of following");
  require(std::ranges::any_of(view.sources, [](const Shown& shown) { return shown.fate != Fate::missing; }),
          Invariant::deletion, "object ", write.key, " was pruned unapproved, though every source is merely missing");
  world_.count(Event::prune_after_hold);
}

Write Shadow::sending(Write write) {
  run_clock();
  const char* const objection = reason_not_to_write(write.hub);
  require(objection == nullptr, Invariant::phase, "object ", write.key, " was written for ", hub_name(write.hub),
          ", which ", objection);
  if (write.verb == Write::Verb::apply) write.cause = std::max(write.cause, check_content(write));
  if (write.verb == Write::Verb::prune) {
    check_prune(write);
    write.cause = std::max(write.cause, views_[write.hub].sources[write.key].serial);
  }
  return write;
}

}  // namespace hubtether::sim
