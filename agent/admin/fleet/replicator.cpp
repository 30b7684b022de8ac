#include "replicator.h"

#include <algorithm>

#include "hubtether/fleet/attributes.h"
#include "hubtether/hub/monitor.h"
#include "hubtether/kube/informer.h"
#include "hubtether/rbac/manifests.h"
#include "source_writer.h"

namespace hubtether::admin {
namespace {

using fleet::CopyStep;
using News = fleet::SourceTable::News;

constexpr std::size_t max_recent_size = 4U << 20U, max_recent = 256;
constexpr std::size_t claims_read_singly = 4;

tl::unexpected<Error> overtaken() { return fail("it has changed meanwhile", Fault::stopped); }

// kubectl removes a field only if that annotation has it, so it must reach the hub that is edited next.
Json manifest_for_copy(const Json& source) {
  Json manifest = rules::authored_part(source);
  if (const Json& applied = at(source, "metadata", "annotations", marks::last_applied); applied.is_string())
    manifest["metadata"]["annotations"][marks::last_applied] = applied;
  return manifest;
}

}  // namespace

// One collection of one hub.
class Replicator::Feed final : kube::Informer::Subscriber {
 public:
  Feed(Replicator& owner, std::size_t hub, std::size_t collection, const kube::Query& query)
      : owner_(owner),
        hub_(hub),
        collection_(collection),
        informer_(std::make_shared<kube::Informer>(owner.session_.hubs[hub].client(), query,
                                                   hub::first_retry(owner.session_.config.election.poll_interval),
                                                   owner.scope_),
                  *this) {
    informer_->watch_for_restores(high_water_, [this] { owner_.table_.note_restore(); });
  }

 private:
  bool has_reports() const { return collection_ == owner_.table_.reports(); }

  void list_started(const kube::Resource& /*resource*/) override { owner_.table_.begin_list(hub_, collection_); }
  void listed(Json object) override { take(std::move(object), News::listed); }
  void list_finished() override { owner_.table_.end_list(hub_, collection_); }

  void changed(Json object, bool deleted) override {
    const News news = informer_->state().whole() ? News::watched : News::replayed;
    if (!deleted)
      take(std::move(object), news);
    else if (!has_reports())
      owner_.table_.remove(hub_, rules::SourceRef::of(object), version_of(object), news);
    owner_.changed_.notify();
  }

  void state_changed() override {
    owner_.table_.set_state(hub_, collection_, informer_->state(), informer_->version());
    owner_.changed_.notify();
  }

  void take(Json object, News news) {
    if (has_reports()) return owner_.table_.take_report(object, runtime::wall_time() + owner_.clocks_ahead_[hub_]);
    if (news == News::watched) owner_.remember(hub_, object);
    owner_.table_.set(hub_, std::move(object), news);
  }

  Replicator& owner_;
  const std::size_t hub_, collection_;
  kube::HighWater high_water_;
  kube::Subscription informer_;
};

Replicator::Replicator(FleetSession& session)
    : session_(session),
      replica_(session.file, session.roster),
      scope_(session.scope),
      was_probed_(session.hubs.size()),
      clocks_ahead_(session.hubs.size()),
      fenced_(session.hubs.size()) {
  std::vector<kube::Query> queries = table_.collections();
  queries.push_back(session.reports());
  for (std::size_t hub = 0; hub < session.hubs.size(); ++hub) {
    if (const auto& failure = session.hubs[hub].failure()) {
      table_.set_hub(hub, fail(*failure));
      was_probed_[hub] = true;
      continue;
    }
    scope_.spawn(probe(hub));
    for (std::size_t each = 0; each < queries.size(); ++each)
      feeds_.push_back(std::make_unique<Feed>(*this, hub, each, queries[each]));
  }
}

Replicator::~Replicator() = default;

Task<> Replicator::close() { return scope_.close(); }

bool Replicator::is_loading() const {
  for (std::size_t hub = 0; hub < was_probed_.size(); ++hub) {
    const auto& [identity, error, states, versions, began] = table_.hub(hub);
    const auto is_under_way = [](const CacheState& state) { return state.loading() && state.error.empty(); };
    if (!was_probed_[hub] || (!identity.empty() && std::ranges::any_of(states, is_under_way))) return true;
  }
  return false;
}

// The uid of kube-system is the usual identity of a cluster. A hub that is built anew under its old name has another.
Task<> Replicator::probe(std::size_t hub) {
  Cluster& cluster = session_.hubs[hub];
  const Stop stop = scope_.token();
  do {
    kube::Remarks remarks;
    kube::Call call{.path = "/api/v1/namespaces/kube-system",
                    .timeout = session_.probe_timeout(),
                    .urgent = true,
                    .remarks = &remarks};
    const auto system = co_await cluster.client().call(std::move(call), stop);
    if (stop.stop_requested()) break;
    const bool was_up = !table_.hub(hub).identity.empty();
    if (system) cluster.try_again();
    if (system && !was_up) cluster.client().recover();
    if (!system && was_up && system.error().fault == Fault::network) cluster.client().reset(session_.probe_timeout());
    if (remarks.date) clocks_ahead_[hub] = *remarks.date - runtime::wall_time();
    if (system || system.error().status != 429) table_.set_hub(hub, system.map(uid_of));
    if (system) table_.age_reports(runtime::wall_time() + clocks_ahead_[hub]);
    was_probed_[hub] = true;
    changed_.notify();
  } while (co_await runtime::sleep(session_.config.election.poll_interval, stop));
}

void Replicator::remember(std::size_t hub, const Json& object) {
  recent_.push_back({hub, rules::SourceRef::of(object), version_of(object), dump(manifest_for_copy(object))});
  for (recent_size_ += recent_.back().text.size(); recent_size_ > max_recent_size || recent_.size() > max_recent;
       recent_.pop_front())
    recent_size_ -= recent_.front().text.size();
}

Task<Result<>> Replicator::carry_out(CopyStep step) {
  const Sequence received = replica_.received(step);
  auto manifest = co_await prepare(step);
  if (!manifest) co_return fail(manifest.error());
  if (auto passed = co_await pass_fence(step, received); !passed) co_return passed;
  replica_.advance(runtime::now());  // the fence has confirmed the claims in the table, which may be news to the plan
  auto stored = co_await write(step, std::move(*manifest));
  if (!stored) co_return stored.error().status == 409 ? overtaken() : fail(stored.error());
  if (step.action == fleet::CopyAction::remove) {
    table_.remove(step.to, step.source, step.to_version, News::replayed);
  } else {
    table_.set(step.to, std::move(*stored), News::replayed);
  }
  changed_.notify();
  co_return Result<>();
}

// What is to be written. A deletion needs proof: a quiet watch is none.
Task<Result<Json>> Replicator::prepare(const CopyStep& step) {
  if (!replica_.still_stands(step)) co_return overtaken();
  if (step.action == fleet::CopyAction::mark) co_return Json::object();
  if (step.is_record) {
    const auto& records = session_.roster.member(step.source.name).records;
    if (table_.rows().at(step.source).hubs[step.from].version != step.from_version) co_return overtaken();
    co_return fleet::patch_between(records.at(step.to), records.at(step.from));
  }
  const auto is_it = [&](const Recent& each) {
    return each.version == step.from_version && each.hub == step.from && each.source == step.source;
  };
  const auto recent = std::ranges::find_if(recent_ | std::views::reverse, is_it);
  // If the standby's copy changed last, another instance may know more of the Active than this one's watch.
  const auto& slots = table_.rows().at(step.source).hubs;
  const bool is_news = step.action != fleet::CopyAction::remove && slots[step.from].changed > slots[step.to].changed;
  if (is_news && recent.base() != recent_.begin()) co_return reparse(recent->text);

  const auto source = co_await read_source(session_.hubs[step.from], step.source);
  if (!source) co_return fail(session_.hubs[step.from].name(), source.error());
  if (step.action == fleet::CopyAction::remove)
    co_return source->is_null() || version_of(*source) == step.from_version ? Result<Json>(Json()) : overtaken();
  if (source->is_null() || rules::content_of_source(*source) != step.content) co_return overtaken();
  co_return manifest_for_copy(*source);
}

// A consistent read of the claims on both hubs, which starts after all that led to the step has arrived. So what a hub
// stores once it is demoted is never copied.
Task<Result<>> Replicator::pass_fence(const CopyStep& step, Sequence received) {
  Result<> outcome;
  co_await in_parallel(2, 2, [&](std::size_t side) {
    const std::size_t hub = side == 0 ? step.from : step.to;
    std::vector<std::string> unread = step.workers;
    std::erase_if(unread, [&](const std::string& worker) { return fenced_[hub][worker] > received; });
    return read_claims(hub, std::move(unread), outcome);
  });
  co_return outcome;
}

Task<> Replicator::read_claims(std::size_t hub, std::vector<std::string> workers, Result<>& outcome) {
  const Sequence started = table_.next_sequence();
  const config::Record& type = session_.config.record;
  std::map<std::string, election::Record> records;
  const kube::ObjectSink take = [&records](const Json& record) {
    if (!record.is_null() && !is_terminating(record)) records[name_of(record)] = election::read_record(record);
    return Result<>();
  };
  Result<> read;
  if (workers.size() > claims_read_singly && !session_.file.shared_namespace().empty()) {
    read = co_await session_.hubs[hub].list({type.api_version, type.kind, session_.file.shared_namespace()}, take);
  } else {
    for (const std::string& worker : workers) {
      const Json record = rbac::manifest(type.api_version, type.kind, session_.file.namespace_for(worker), worker);
      if (read) read = (co_await session_.hubs[hub].find(record)).and_then(take);
    }
  }
  if (!read) co_return void(outcome = fail(session_.hubs[hub].name(), read.error()));
  for (const std::string& worker : workers) {
    const auto& known = session_.roster.member(worker).records;
    const bool is_as_known = known.contains(hub) ? records.contains(worker) && records.at(worker) == known.at(hub).read
                                                 : !records.contains(worker);
    if (!is_as_known) co_return void(outcome = overtaken());
    fenced_[hub][worker] = std::max(fenced_[hub][worker], started);
  }
}

std::string Replicator::mark_for(const CopyStep& step, const Digest& stored) const {
  const std::string& identity = table_.hub(step.from).identity;
  return fleet::CopyMark{fleet::CopyMark::keyed(identity, stored), fleet::CopyMark::keyed(identity, step.content),
                         step.from_version, step.from_record}
      .str();
}

Task<Result<Json>> Replicator::write(const CopyStep& step, Json manifest) {
  if (!replica_.still_stands(step)) co_return overtaken();
  if (step.is_record || step.action == fleet::CopyAction::mark)
    co_return co_await patch(step, std::move(manifest), step.to_version, step.content);
  if (!manifest.is_null()) manifest["metadata"]["annotations"][marks::copied] = mark_for(step, step.content);
  const fleet::Copy* present = table_.rows().at(step.source).hubs[step.to].copy.get();
  SourceWrite write{step.source, std::move(manifest), step.to_version,
                    present != nullptr ? reparse(present->anchors) : Json::object(),
                    [this, &step] { return !scope_.stopped() && replica_.still_stands(step); }};
  auto stored = co_await write_source(session_.hubs[step.to], std::move(write));
  if (!stored || stored->is_null()) co_return stored;
  // The standby's server may have defaults or webhooks of its own.
  const Digest content = rules::content_of_source(*stored);
  if (content != step.content) stored = co_await patch(step, Json::object(), version_of(*stored), content);
  co_return stored;
}

Task<Result<Json>> Replicator::patch(const CopyStep& step, Json change, std::string version, Digest content) {
  Cluster& hub = session_.hubs[step.to];
  const auto resource = co_await hub.discover(step.source.api_version, step.source.kind);
  if (!resource) co_return fail(resource.error());
  change["metadata"]["resourceVersion"] = std::move(version);
  change["metadata"]["annotations"][marks::copied] = mark_for(step, content);
  kube::Call call{.method = "PATCH",
                  .path = resource->path(step.source.ns, step.source.name) + "?fieldManager=" + source_manager,
                  .body = dump(change),
                  .content_type = kube::merge_patch,
                  .secret = step.source.is_secret()};
  co_return co_await hub.call(std::move(call));
}

}  // namespace hubtether::admin
