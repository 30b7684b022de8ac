// Whether this instance could do the job, which is what a pod's readiness probe asks. No hub is asked.
//
// An instance that was once fit stays so. Readiness serves only to pace a rollout, and the DaemonSet controller may
// delete an old pod that turns unready, though no new one works.
#pragma once

#include "hubtether/kube/client.h"

namespace hubtether::daemon {

// Whether this account may keep the Lease and the state in `ns`, and this release can open that state. Writes nothing.
Task<Result<>> check_worker(kube::Client& worker, std::string ns, Stop stop);

class Fitness {
 public:
  // Why it is not fit, after a new check if that ends in time.
  Task<std::optional<std::string>> ask(Stop stop);

  // Checks when asked, one check at a time, until one passes.
  Task<> answer(std::function<Task<Result<>>()> check, Stop stop);

 private:
  Result<> verdict_ = fail("the worker has not answered yet");
  Signal asked_, checked_;
};

}  // namespace hubtether::daemon
