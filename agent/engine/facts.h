// What a rule's parts have read besides collections: the record, the scopes of kinds, the term and the credentials.
#pragma once

#include "dependencies.h"
#include "hubtether/engine/rule_runner.h"

namespace hubtether::engine {

class Facts {
 public:
  // Both must outlive it.
  Facts(const HubFacts& hub, const Targets& targets) : hub_(hub), targets_(targets) {}

  // Each answers as in rules::Inputs, and `part` depends on the answer from now.
  Json record(Part& part, const std::vector<std::string>& fields);
  bool namespaced(Part& part, const std::string& group, const std::string& kind, bool guess);
  std::optional<rules::Inputs::Term> term(Part& part);
  const rules::HubAccess& access(Part& part);

  // Visits the parts that would now get another answer.
  void check(const Readers::Visit& stale);

 private:
  struct Fact {
    std::function<Json()> now;
    Json known;
  };

  const Json& ask(Part& part, const std::string& name, const std::function<Json()>& now);

  const HubFacts& hub_;
  const Targets& targets_;
  std::map<Topic, Fact> facts_;
  Readers readers_;
  std::pair<std::uint64_t, std::uint64_t> checked_;  // the revisions of the hub and of the targets
  std::optional<rules::HubAccess> access_;
};

}  // namespace hubtether::engine
