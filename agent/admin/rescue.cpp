#include <fmt/core.h>

#include "dry_run.h"
#include "hubtether/admin/inspect.h"
#include "hubtether/engine/rescue.h"
#include "hubtether/state/kept_store.h"

namespace hubtether::admin {
namespace {

Task<Result<>> open_archive(Session& session, engine::Engine& engine) {
  const std::vector<rules::Rule>& rules = engine.planner().view().rules;
  if (std::ranges::none_of(rules, &rules::Rule::keeps_sources)) co_return Result<>();
  state::KeptStore store(session.worker->client(), session.config.worker.ns);
  const auto blobs = co_await store.load({});
  if (!blobs) co_return fail(blobs.error());
  std::vector<engine::StoredSnapshot> stored;
  for (const std::string& blob : *blobs) {
    if (auto decoded = engine::decode_snapshot(blob, rules)) stored.push_back(std::move(*decoded));
  }
  engine.archive().open(std::move(stored));
  co_return Result<>();
}

std::string how_to_delete(const rules::SourceRef& source, const std::string& hub) {
  const rules::Key key = source.key();
  return fmt::format("delete on {}, which has missed that: kubectl delete {}{} {}{}", hub, lowercase(key.kind),
                     key.group.empty() ? "" : "." + key.group, key.name, key.ns.empty() ? "" : " -n " + key.ns);
}

}  // namespace

Task<std::vector<rules::Offer>> rescue(Session& session, std::size_t hub, bool with_secrets) {
  std::vector<rules::Offer> sources;
  const std::string& name = session.hubs[hub].name();
  bool has_found_any = false;
  const auto note = [&](const std::string& message) {
    has_found_any = true;
    session.tell(Notice::note, message);
  };
  const auto take = [&](rules::Offer offer) {
    if (offer.manifest.is_null()) {
      note(how_to_delete(offer.source, name));
    } else if (offer.source.is_secret() && !with_secrets) {
      note(offer.source.str() + " is left out; --secrets prints it, with its data");
    } else {
      if (!offer.doubt.empty()) note(offer.source.str() + " is printed as it is now, though " + offer.doubt);
      sources.push_back(std::move(offer));
    }
    return true;
  };
  const engine::RescueSink sink{
      take, [&](const rules::Loss& loss) { note("cannot rebuild the source of " + loss.object + ": " + loss.why); }};

  DryRun dry_run(session, {hub});
  auto found = co_await dry_run.run();
  if (found) found = co_await open_archive(session, dry_run.engine());
  if (found) found = co_await engine::find_missed_sources(dry_run.engine(), 0, sink, {});
  if (!found) {
    session.error(found.error().message);
    co_return sources;
  }
  if (!has_found_any && sources.empty()) note(name + " lacks nothing, and has nothing older");
  const DryRun::Errors errors = dry_run.errors();
  for (const std::string& error : errors.of_rules) session.error(error);
  for (const std::string& error : errors.of_objects) note(error);
  co_return sources;
}

}  // namespace hubtether::admin
