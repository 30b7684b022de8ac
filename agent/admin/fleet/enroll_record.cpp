#include "enroll_record.h"

#include <fmt/core.h>

#include "../claims.h"
#include "hubtether/core/marks.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {

Json WorkerRecords::identity() const {
  return rbac::manifest(config_.record.api_version, config_.record.kind, config_.record.ns, name_);
}

Task<Result<>> WorkerRecords::read(std::size_t hub) {
  if (!session_.roster.member(name_).records.contains(hub)) co_return Result<>();
  const auto record = co_await session_.hubs[hub].find(identity());
  if (!record) co_return fail(record.error());
  if (!record->is_null()) attributes_[hub] = fleet::attributes_of(*record);
  co_return Result<>();
}

// KubeSlice's mirror never updates a Cluster that it did not make itself.
Task<bool> WorkerRecords::is_mirrored(std::size_t hub) {
  if (session_.file.hub_kind() != fleet::HubKind::kubeslice || own_hub() == hub) co_return false;
  for (const auto& [name, member] : session_.roster.members()) {
    if (const auto record = member.records.find(hub); record != member.records.end() && record->second.mirrored)
      co_return true;
  }
  const auto project =
      co_await session_.hubs[hub].get_or_create(rbac::manifest("v1", "Namespace", "", config_.record.ns));
  co_return at(project.value_or(Json()), "metadata", "labels").contains(marks::kubeslice_mirror_label);
}

// An agent must never see it without its labels and values: it would take the wrong bundles.
Task<Result<>> WorkerRecords::create(std::size_t hub) {
  if (session_.roster.member(name_).latest && followed && followed->hub == hub) {
    session_.warn(
        fmt::format("{0} follows {1}, which had lost its record. If {1} was rebuilt, promote another hub before you "
                    "install these files, or {0} will follow an empty hub",
                    name_, config_.hubs[hub].name));
  }
  const auto model = attributes_.contains(own_hub()) ? attributes_.find(own_hub()) : attributes_.begin();
  Json record = with_attributes(identity(), model == attributes_.end() ? fleet::Attributes() : model->second, edits_);
  record["metadata"]["labels"][marks::enrolled_label] = session_.file.enrollment_of(name_);
  if (session_.file.hub_kind() == fleet::HubKind::kubeslice) record["spec"] = Json::object();
  const auto created = co_await session_.hubs[hub].get_or_create(record);
  if (!created) co_return fail(created.error());
  session_.roster.take_record(hub, *created);
  attributes_[hub] = fleet::attributes_of(*created);
  co_return Result<>();
}

Task<Result<std::string>> WorkerRecords::enroll_on(std::size_t hub) {
  const fleet::HubKind kind = session_.file.hub_kind();
  if (!session_.roster.member(name_).records.contains(hub)) {
    if (kind == fleet::HubKind::hive) co_return "no record until Hive relocates it";
    if (co_await is_mirrored(hub)) co_return "no record until KubeSlice's mirror copies it";
    if (const auto created = co_await create(hub); !created) co_return fail(created.error());
  }
  const fleet::StoredRecord& record = session_.roster.member(name_).records.at(hub);
  if (kind != fleet::HubKind::plain && (!record.enrolled || record.mirrored))
    co_return edits_.empty() ? "its record is left as it is" : "its record gets only the labels and values";
  // With no claim anywhere, a worker takes the first hub.
  if (!record.claim() && followed && (followed->since || followed->hub != 0)) {
    if (!followed->since) followed->since = election::date_after(std::nullopt, runtime::wall_time());
    const auto claim = election::claim_of(config_.election_settings().hubs[followed->hub], followed->since);
    std::vector<ClaimWrite> writes{{config_.record.ns, name_, record.read, claim}};
    co_await write_claims(session_, hub, followed->hub, writes);
    if (!writes[0].outcome) co_return fail("cannot write the claim", writes[0].outcome.error());
  }
  co_return "record";
}

Task<bool> WorkerRecords::edit() {
  if (edits_.empty()) co_return true;
  fleet::WorkerUpdate update = plan_update(name_, session_.roster.member(name_), own_hub(), attributes_, edits_);
  co_return co_await write_updates(session_, std::span(&update, 1), "run this command again");
}

}  // namespace hubtether::admin
