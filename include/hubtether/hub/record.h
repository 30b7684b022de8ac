// One consistent read of a hub's record.
#pragma once

#include "hubtether/election/election.h"
#include "hubtether/kube/list.h"

namespace hubtether::hub {

struct Reading {
  election::Observation observation;
  Json object;  // null unless the answer is the record
  std::optional<Error> error;
};

// `record` has a name or a label selector.
Task<Reading> read_record(kube::Client& hub, const kube::Query& record, Duration timeout, Stop stop);

// Where a claim disagrees with the config about the hub that it names. `ca_of` gives a configured hub's CA bundle.
std::vector<std::string> claim_warnings(const election::Settings& settings, const Json& record,
                                        const std::function<std::string(std::size_t)>& ca_of);

}  // namespace hubtether::hub
