// Whose an object is, and the marks that say so. Pure.
#pragma once

#include <memory>

#include "hubtether/apply/hash_key.h"
#include "hubtether/rules/rule.h"

namespace hubtether::apply {

using rules::Key;
using rules::Mode;
using rules::Side;

struct LiveObject;

// Stands for a source's name. It is stored with holds.
using SourceId = std::uint32_t;
inline constexpr SourceId unknown_source = 0;
SourceId source_id(std::string_view name);

struct Owner {
  std::string agent;   // worker.namespace, which tells two installations on one worker apart
  std::string worker;  // the record's name, which tells the workers on one hub apart
  HashKey key = HashKey();
  std::string key_error;               // why `key` is not the stored one, so that no hash may be written with it
  std::set<std::string> secret_rules;  // those whose sources are Secrets
  std::set<std::string> bundle_rules;

  std::string selector(Side side) const;
  bool is_secret(const Key& object, const std::string& rule) const;  // or came out of one

  // The one definition of "the agent's". `wanted_as` is the object as last seen, if a source wants it: such an object
  // stays the agent's when drift removes its marks. For one that no source wants, that is an operator's way to keep it.
  bool owns(Side side, const Json& object, const LiveObject* wanted_as = nullptr) const;
};

// A rule's entry, with the digest that is stored on the object.
struct DesiredObject : rules::Desired {
  DesiredObject(rules::Desired entry, std::size_t rule_index, const rules::Rule& of_rule, const Owner& owner = {});

  std::size_t rule;
  bool secret = false;       // it is a Secret or came out of one, so its hashes are keyed
  bool once;                 // a hook, or a Job that removes itself when it is done
  std::uint64_t run_id = 0;  // of such a Job's content
  Digest digest;    // of what is written; not of the source or the hub, so that a move between them writes nothing
  Content content;  // what the rollback guard knows it by; none if it is of no concern to that

  ContentId essence_elsewhere{};  // as another rule would have it: keyed if this is plain, and the reverse

  // What state format 1 and its marks know it by, where that differs. They hashed the nulls too, and used no key.
  Content former_content;
  std::uint64_t former_run_id = 0;

  bool is_guarded() const { return content.id != no_content && !rules::is_at_rest(mode); }
};
using DesiredPtr = std::shared_ptr<const DesiredObject>;

// All that is kept of a stored object.
struct LiveObject {
  struct Details {
    std::string finalizers;  // only while terminating
    std::string why_unhealthy;
    std::string defined_kind;  // of a CRD
    bool is_aggregated_role = false;
    bool is_rolling_out = false;  // pods of an earlier content may still be needed
    bool takes_claims = false;    // the garbage collector deletes its volume claims with it
    Lineage replaced;
    std::optional<Json> unreadable;  // the whole object, if its marks were made with another key
    bool operator==(const Details&) const = default;
  };

  std::string uid, version;
  std::string rule;                  // as marked; may be empty
  Digest applied;                    // as marked; none unless every mark is intact
  ContentId essence{};               // as marked; older agents left none
  SourceId source = unknown_source;  // as marked. An object that moves to another bundle is not written for that
  rules::Revision revision = 0;      // likewise. But where this is set, a move does put the marks right
  bool owned = false, keep = false, terminating = false;
  bool has_finalizers = false;
  bool shared = false;            // another manager also holds one of our fields, and would keep it when we drop it
  bool restored = false;          // not owned, but its marks name this agent and this very object, as from a backup
  bool has_plain_hashes = false;  // in its marks, though it is secret. Here they are keyed already
  std::shared_ptr<const Details> extra;  // most objects have none

  const Details& details() const;
  bool has_left_its_app(const DesiredObject& desired) const {
    return revision > 0 && source != source_id(desired.source);
  }
  bool may_take(const DesiredObject& desired) const { return owned || restored || desired.adopt; }
};

LiveObject summarise(Side side, const Json& object, const Owner& owner, const LiveObject* wanted_as = nullptr);

// The object with the marks of ownership.
Json marked(Json object, const DesiredObject& desired, const std::string& rule_name, const Owner& owner,
            Lineage replaced = {});

// A merge patch that removes the marks and nothing else.
Json unmarking(Side side);
// One that brings the keep mark up to date, and those that name an application's revision.
Json remarking(const LiveObject& live, const DesiredObject& desired);
// One that replaces the plain hashes in the marks by keyed ones.
Json rekeying(const LiveObject& live, const Owner& owner);

// Of everything but status, the server's bookkeeping, and the values of annotations that `desired` does not name.
// Others may change those between any two requests.
Digest content_digest(Json object, const DesiredObject& desired);

}  // namespace hubtether::apply
