#include "dependencies.h"

#include <algorithm>

namespace hubtether::engine {

using Phase = CacheState::Phase;

constexpr Topic becomes_usable = 0;

void Part::forget_reads() {
  for (const auto& [readers, topic] : reads) readers->remove(*this, topic);
  reads.clear();
}

void Readers::add(Part& part, Topic topic) {
  if (readers_.insert({topic, &part}).second) part.reads.emplace_back(this, topic);
}

std::set<Readers::Reader>::const_iterator Readers::first_of(Topic topic) const {
  Part before_all;
  return readers_.lower_bound({topic, &before_all});
}

void Readers::visit(Topic topic, const Visit& each) const {
  for (auto reader = first_of(topic); reader != readers_.end() && reader->topic == topic; ++reader) each(*reader->part);
}

class Dependencies::Input final : SourceCache::Listener {
 public:
  Input(Dependencies& owner, const rules::WatchSpec& spec)
      : cache(owner.source_caches_.get(spec, owner.hub_)), owner_(owner), spec_(spec), was_usable_(is_usable()) {
    if (was_usable_) refusal_ = refusal();
    cache->add_listener(*this);
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input() override { cache->remove_listener(*this); }

  CacheState state() const { return cache->informer()->state(); }

  // A hub in trouble fails some lists and not others. A rendering from the rest could undo what they had settled.
  bool is_usable() const {
    const Phase phase = state().phase;
    return phase != Phase::loading && (spec_.side != rules::Side::hub || phase != Phase::failed);
  }

  // A single named object, such as a mapped Secret or a patch's target, gives content to what a source names. Only a
  // collection can bring a new source, so only collections matter to a prune.
  bool may_hold_sources() const { return !only_for_report && spec_.name.empty(); }

  const std::shared_ptr<SourceCache> cache;
  Readers readers;
  bool only_for_report = true;

 private:
  std::optional<CacheState> refusal() const { return state().failing() ? std::optional(state()) : std::nullopt; }

  void object_changed(const std::string& group, const std::vector<Topic>& topics) override {
    for (const Topic topic : topics) readers.visit(topic, owner_.callbacks_.stale);
    owner_.callbacks_.object_changed(spec_, group);
    owner_.changed_.notify();
  }

  void had_gap(Gap gap) override {
    if (may_hold_sources()) owner_.callbacks_.had_gap(spec_.side, gap);
  }

  // An outage and its end leave alone the parts that were not set aside meanwhile.
  void state_changed() override {
    owner_.state_.reset();
    owner_.changed_.notify();
    const bool was_usable = was_usable_;
    was_usable_ = is_usable();
    if (!was_usable_ || (was_usable && refusal() == refusal_)) return;
    if (refusal() != refusal_) readers.visit_all(owner_.callbacks_.stale);
    refusal_ = refusal();
    readers.visit(becomes_usable, owner_.callbacks_.stale);
    if (!only_for_report) owner_.callbacks_.unsettled();
  }

  Dependencies& owner_;
  const rules::WatchSpec& spec_;
  bool was_usable_;
  std::optional<CacheState> refusal_;  // as its readers last saw it
};

Dependencies::Dependencies(SourceCaches& source_caches, std::size_t hub, Callbacks callbacks, Signal& changed)
    : source_caches_(source_caches), hub_(hub), callbacks_(std::move(callbacks)), changed_(changed) {}

Dependencies::~Dependencies() = default;

const SourceCache* Dependencies::read(Part& part, const rules::WatchSpec& spec, const rules::Selection& selection,
                                      bool for_report) {
  auto& [key, input] = *inputs_.try_emplace(spec).first;
  if (!input || (input->only_for_report && !for_report)) state_.reset();
  if (!input) input = std::make_unique<Input>(*this, key);
  input->only_for_report &= for_report;
  const bool usable = input->is_usable();
  input->readers.add(part, usable ? topic_of(selection.by, selection.value) : becomes_usable);
  return usable ? input->cache.get() : nullptr;
}

const SourceCache* Dependencies::find(const rules::WatchSpec& spec) const {
  const auto input = inputs_.find(spec);
  return input == inputs_.end() ? nullptr : input->second->cache.get();
}

void Dependencies::close_unread() {
  if (std::erase_if(inputs_, [](const auto& input) { return input.second->readers.empty(); }) > 0) state_.reset();
}

const CacheState& Dependencies::state() {
  if (state_) return *state_;
  CacheState& all = state_.emplace(CacheState{Phase::watching});
  for (const auto& [spec, input] : inputs_) {
    const CacheState one = input->state();
    if (all.error.empty() && (!one.failing() || !input->is_usable())) all.error = one.error;
    if (input->only_for_report) continue;
    if (one.failing() && !input->is_usable()) return all = one;
    if (one.loading()) all.phase = Phase::loading;
    if (all.watching() && input->may_hold_sources() && !one.watching() && !one.not_served()) all.phase = Phase::listed;
  }
  return all;
}

bool Dependencies::is_blind() const {
  return std::ranges::any_of(inputs_, [](const auto& each) {
    const Input& input = *each.second;
    return input.may_hold_sources() && input.state().failing() && !input.state().not_served() && input.is_usable();
  });
}

void Dependencies::request_proof(Sequence token) {
  for (const auto& [spec, input] : inputs_) {
    if (input->may_hold_sources()) input->cache->informer()->request_proof(token);
  }
}

Sequence Dependencies::proven() const {
  Sequence least = std::numeric_limits<Sequence>::max();
  for (const auto& [spec, input] : inputs_) {
    if (input->may_hold_sources()) least = std::min(least, input->cache->informer()->proven());
  }
  return least;
}

void Dependencies::start_rendering() {
  for (const auto& [spec, input] : inputs_) input->cache->start_rendering();
}

void Dependencies::pass_milestones() {
  for (const auto& [spec, input] : inputs_) input->cache->pass_milestones();
}

bool Dependencies::shows_milestones() const {
  return std::ranges::any_of(inputs_, [](const auto& input) { return input.second->cache->shows_milestones(); });
}

}  // namespace hubtether::engine
