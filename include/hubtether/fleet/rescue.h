// What a rescue takes from the workers' offers. Pure.
//
// A worker may have been taken over. So its word alone is enough only for what reaches no other worker.
#pragma once

#include "hubtether/fleet/readership.h"
#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

struct Restoration {
  enum class Action { none, create, change, remove };

  SourceRef source;
  Action action = Action::none;  // none if the hub has it already, or if it is refused
  Json manifest;
  Json on_hub;  // the metadata of what it replaces
  std::vector<std::string> workers;
  std::string refusal;
  bool is_done = false;
};

class Offers {
 public:
  // The word of a `trusted` worker is enough for anything that it reads, and outweighs that of others.
  Offers(const FleetFile& file, const Roster& roster, std::set<std::string> trusted);

  // Whether it takes the hub to tell if the worker reads this: a Secret that a set may map.
  bool is_mapped_secret(const std::string& worker, const rules::Offer& offer);
  // The error says why the worker may not offer that.
  Result<> add(const std::string& worker, rules::Offer offer);

  std::vector<SourceRef> sources() const;
  Restoration judge(const SourceRef& source, const Json& on_hub);  // null if the hub has none

 private:
  struct Word {
    std::string worker, rule, doubt;
    Digest content, replaces;
  };

  const rules::Rule* find_rule(const std::string& worker, const std::string& name);
  bool reads(const std::string& worker, const std::string& rule, const Json& source) const;
  bool is_record(const Json& source) const;
  bool has_seen(const Word& word, const Json& on_hub);
  bool reaches_only(const std::string& worker, const Json& source) const;
  std::vector<Word> words_that_count(const SourceRef& source) const;
  std::string why_refused(const std::vector<Word>& words, const Json& on_hub);

  const FleetFile& file_;
  const Roster& roster_;
  const std::set<std::string> trusted_;
  Readership readership_{file_};
  std::map<std::string, std::vector<rules::Rule>> rules_;  // by worker
  std::map<SourceRef, std::vector<Word>> words_;
  std::map<Digest, std::string> manifests_;  // as text
};

}  // namespace hubtether::fleet
