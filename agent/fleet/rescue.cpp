#include "hubtether/fleet/rescue.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/fleet/package.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::fleet {
namespace {

using As = Readership::As;

// A name that this source cannot contain.
std::string stranger_to(const Json& source) { return Digest::of(dump(source)).hex(); }

// A selector that leaves the others out only by name would reach the next worker that is enrolled.
bool reaches(const Json& source, As as, const std::string& worker, const StoredRecord& record) {
  if (as == As::set) return rules::set_applies(source, {{"metadata", {{"name", worker}, {"labels", record.labels}}}});
  const auto selector = rules::selector_of(source);
  return as != As::bundle || !selector || record.profile(worker).is_selected_by(*selector) ||
         record.profile(stranger_to(source)).is_selected_by(*selector);
}

// A worker's name is its own, and its labels were given by an operator. A selector that asks for neither, or for labels
// that this worker lacks, may be lying in wait for others.
bool singles_out(const Json& source, As as, const std::string& worker, const Member& member) {
  if (as == As::mirror || as == As::history) return true;  // the rule itself says whom it is for
  const auto is_reached = [&](const auto& each) { return reaches(source, as, worker, each.second); };
  return std::ranges::any_of(member.records, is_reached) && !reaches(source, as, stranger_to(source), StoredRecord());
}

// `fleet apply` and `fleet rollback` act on these for all workers: they would widen a revision whose digest is that of
// their input, finish a rollback, and carry settings over.
bool may_steer_rollouts(const Json& source) {
  const Json& annotations = at(source, "metadata", "annotations");
  const auto is_plain = [&](const auto& each) {
    constexpr std::array plain{marks::app, marks::revision, marks::workers, marks::target};
    if (each.first == marks::digest) return Package::of_stored(source).map(&Package::digest) == text(each.second);
    return !each.first.starts_with(marks::prefix) || std::ranges::count(plain, each.first) > 0;
  };
  return at(source, "metadata", "labels").contains(marks::bundle_label) &&
         !std::ranges::all_of(members(annotations), is_plain);
}

// Any other kind may do something on the hub itself.
bool is_only_data(const SourceRef& source) {
  return source.api_version == "v1" ? source.kind == "ConfigMap" || source.kind == "Secret"
                                    : source.kind.ends_with("SyncSet");
}

}  // namespace

Offers::Offers(const FleetFile& file, const Roster& roster, std::set<std::string> trusted)
    : file_(file), roster_(roster), trusted_(std::move(trusted)) {
  for (const auto& [name, member] : roster.members()) {
    if (member.in_fleet || file.hub_kind() == HubKind::hive) readership_.add(name);  // Hive pushes sets to the others
  }
}

const rules::Rule* Offers::find_rule(const std::string& worker, const std::string& name) {
  if (!rules_.contains(worker)) rules_[worker] = file_.config_for(worker).value_or(config::Config()).build_rules();
  const auto found = std::ranges::find(rules_.at(worker), name, &rules::Rule::name);
  return found == rules_.at(worker).end() ? nullptr : &*found;
}

bool Offers::is_mapped_secret(const std::string& worker, const rules::Offer& offer) {
  const rules::Rule* rule = find_rule(worker, offer.rule);
  return offer.source.is_secret() && rule != nullptr && rule->keeps_sources && !rule->has_bundles;
}

bool Offers::reads(const std::string& worker, const std::string& rule, const Json& source) const {
  return std::ranges::any_of(readership_.readers(SourceRef::of(source), rules::labels_of(source)),
                             [&](const auto* reader) {
                               return reader->worker == worker && reader->rule == rule && reader->as != As::history;
                             });
}

bool Offers::is_record(const Json& source) const {
  const config::Record& type = file_.common().record;
  const SourceRef ref = SourceRef::of(source);
  return !election::stored_claim(source).is_null() ||
         at(source, "metadata", "labels").contains(marks::enrolled_label) ||
         (ref.kind == type.kind && ref.ns == file_.namespace_for(ref.name) && roster_.member(ref.name).in_fleet);
}

Result<> Offers::add(const std::string& worker, rules::Offer offer) {
  const SourceRef& source = offer.source;
  const bool is_named = !source.name.empty() && source.name.size() <= 253 && !source.name.starts_with('.') &&
                        (source.ns.empty() || is_dns_label(source.ns));
  if (!is_named || find_rule(worker, offer.rule) == nullptr) return fail("no rule of the fleet file reads it");
  Digest content;
  if (offer.manifest.is_null()) {
    const auto is_its = [&](const rules::Permission& each) {
      return each.side == rules::Side::hub && each.api_version == source.api_version && each.kind == source.kind &&
             (source.ns.empty() || each.ns == source.ns);
    };
    if (std::ranges::none_of(find_rule(worker, offer.rule)->permissions, is_its))
      return fail("its rules do not read it");
  } else {
    Json manifest;
    try {
      manifest = rules::authored_part(std::move(offer.manifest));
    } catch (const Json::exception& error) {
      return fail(unexpected_shape(error));
    }
    if (SourceRef::of(manifest) != source) return fail("its manifest is of another object");
    if (!reads(worker, offer.rule, manifest) && !is_mapped_secret(worker, offer))
      return fail("its rules do not read it");
    if (is_record(manifest) || rules::is_cluster_local(source.key(), manifest)) return fail("it is no source");
    std::string text = dump(manifest);
    content = Digest::of(text);
    manifests_.emplace(content, std::move(text));
  }
  std::vector<Word>& words = words_[source];
  std::erase_if(words, [&](const Word& word) { return word.worker == worker; });
  const auto place = std::ranges::lower_bound(words, worker, {}, &Word::worker);
  words.insert(place, {worker, offer.rule, shorten(offer.doubt, 200), content, offer.replaces});
  return {};
}

std::vector<SourceRef> Offers::sources() const {
  const auto all = std::views::keys(words_);
  return {all.begin(), all.end()};
}

bool Offers::has_seen(const Word& word, const Json& on_hub) {
  if (on_hub.is_null()) return word.replaces == Digest();
  const bool is_read =
      reads(word.worker, word.rule, on_hub) || is_mapped_secret(word.worker, {word.rule, SourceRef::of(on_hub)});
  return is_read && word.replaces != Digest() && word.replaces == seen_by(*find_rule(word.worker, word.rule), on_hub);
}

bool Offers::reaches_only(const std::string& worker, const Json& source) const {
  if (source.is_null()) return true;
  const SourceRef ref = SourceRef::of(source);
  if (readership_.is_private(ref.ns, worker)) return true;
  const auto readers = readership_.readers(ref, rules::labels_of(source));
  const auto is_another = [&](const Readership::Reader* reader) {
    const auto& records = roster_.member(reader->worker).records;
    const auto is_reached = [&](const auto& each) { return reaches(source, reader->as, reader->worker, each.second); };
    return reader->worker != worker && reader->as != As::history &&
           (records.empty() || std::ranges::any_of(records, is_reached));
  };
  const auto is_unaimed = [&](const Readership::Reader* reader) {
    return reader->worker != worker && !singles_out(source, reader->as, worker, roster_.member(worker));
  };
  return is_only_data(ref) && !may_steer_rollouts(source) && !readers.empty() &&
         std::ranges::none_of(readers, is_unaimed) && std::ranges::none_of(readers, is_another);
}

std::vector<Offers::Word> Offers::words_that_count(const SourceRef& source) const {
  std::vector<Word> words = words_.at(source);
  const auto keep_if_any = [&words](auto is_better) {
    if (std::ranges::any_of(words, is_better)) std::erase_if(words, std::not_fn(is_better));
  };
  keep_if_any([this](const Word& word) { return trusted_.contains(word.worker); });
  keep_if_any([](const Word& word) { return word.doubt.empty(); });
  return words;
}

std::string Offers::why_refused(const std::vector<Word>& words, const Json& on_hub) {
  const Word& first = words.front();
  std::vector<std::string> agreeing, differing, witnesses;
  for (const Word& word : words) {
    (word.content == first.content ? agreeing : differing).push_back(word.worker);
    if (has_seen(word, on_hub)) witnesses.push_back(word.worker);
  }
  if (!differing.empty())
    return "the workers differ: " + some_of(agreeing) + " against " + some_of(differing) +
           "; choose one with --trust WORKER";
  if (witnesses.empty() || is_record(on_hub)) return "the hub has another than the workers saw, which may be newer";
  if (first.content == Digest() && rules::is_cascading(SourceRef::of(on_hub).key()))
    return "deleting it would take other objects along; do that yourself";
  const std::string& witness = witnesses.front();
  if (trusted_.contains(witness)) return "";
  if (!first.doubt.empty()) return first.doubt + "; to take it all the same, give --trust " + witness;
  const Json manifest = first.content == Digest() ? Json() : reparse(manifests_.at(first.content));
  if (witnesses.size() > 1 || (reaches_only(witness, manifest) && reaches_only(witness, on_hub))) return "";
  return "only " + witness + " offers it, and it reaches beyond that worker; wait for a second, or give --trust " +
         witness;
}

Restoration Offers::judge(const SourceRef& source, const Json& on_hub) {
  using Action = Restoration::Action;
  const std::vector<Word> words = words_that_count(source);
  Restoration result{source};
  for (const Word& word : words) result.workers.push_back(word.worker);
  const Digest present = on_hub.is_null() ? Digest() : rules::content_of_source(on_hub);
  if (std::ranges::count(words, present, &Word::content) == std::ssize(words)) return result;
  result.refusal = why_refused(words, on_hub);
  if (!result.refusal.empty()) return result;
  const Digest& content = words.front().content;
  result.action = content == Digest() ? Action::remove : on_hub.is_null() ? Action::create : Action::change;
  if (content != Digest()) result.manifest = reparse(manifests_.at(content));
  result.on_hub = at(on_hub, "metadata");
  return result;
}

}  // namespace hubtether::fleet
