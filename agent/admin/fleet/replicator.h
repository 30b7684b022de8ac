// Runs a Replica against real hubs: a few informers on each feed it, and this carries out its steps behind the fence.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/replica.h"

namespace hubtether::admin {

// Close it before it goes. It keeps the session's roster current.
class Replicator {
 public:
  explicit Replicator(FleetSession& session);
  ~Replicator();

  fleet::Replica& replica() { return replica_; }
  Signal& changed() { return changed_; }
  Scope& scope() { return scope_; }
  bool is_loading() const;  // some hub that may yet answer has not been listed

  // Fault::stopped says that something has changed meanwhile, and the step must be planned again.
  Task<Result<>> carry_out(fleet::CopyStep step);

  Task<> close();

 private:
  class Feed;
  struct Recent {
    std::size_t hub;
    rules::SourceRef source;
    std::string version, text;
  };

  Task<> probe(std::size_t hub);
  void remember(std::size_t hub, const Json& object);
  Task<Result<Json>> prepare(const fleet::CopyStep& step);
  Task<Result<>> pass_fence(const fleet::CopyStep& step, Sequence received);
  Task<> read_claims(std::size_t hub, std::vector<std::string> workers, Result<>& outcome);
  Task<Result<Json>> write(const fleet::CopyStep& step, Json manifest);
  Task<Result<Json>> patch(const fleet::CopyStep& step, Json change, std::string version, Digest content);
  std::string mark_for(const fleet::CopyStep& step, const Digest& stored) const;

  FleetSession& session_;
  fleet::Replica replica_;
  fleet::SourceTable& table_ = replica_.table();
  Scope scope_;
  Signal changed_;
  std::vector<std::unique_ptr<Feed>> feeds_;
  std::vector<bool> was_probed_;
  std::vector<Duration> clocks_ahead_;                   // by hub
  std::vector<std::map<std::string, Sequence>> fenced_;  // by hub and worker: when its claim was last read
  std::deque<Recent> recent_;                            // what the watches last showed, which saves a read
  std::size_t recent_size_ = 0;
};

}  // namespace hubtether::admin
