// The Lease that lets one of many instances write. Its holder also leaves a note on it, for the others to read.
#pragma once

#include "hubtether/kube/cache.h"
#include "hubtether/kube/lease_clock.h"

namespace hubtether::kube {

// Must outlive the tasks of `parent`.
class Lease final : Cache<Json> {
 public:
  static constexpr const char* name = "hubtether";
  static constexpr const char* note_annotation = "hubtether.io/status";

  struct Callbacks {
    std::function<std::string()> note;  // written with each renewal
    std::function<void()> changed;      // the holder, or the holder's note
  };

  Lease(Client& worker, std::string ns, Callbacks callbacks, Scope& parent);

  // Returns once this process holds the Lease; false if stopped first.
  Task<bool> acquire(Stop stop);
  // Renews until the Lease is lost or this is stopped. A renewal is awaited for as long as its answer can help. If it
  // is overdue, the next goes beside it, on another connection.
  Task<> keep(Stop stop);
  // Hands it over at once.
  Task<> release();

  void renew_soon();  // the note has changed

  const LeaseClock& clock() const { return clock_; }
  const std::string& uid() const { return uid_of(stored()); }  // empty while there is no Lease
  const std::string& holder_note() const { return text_at(stored(), "metadata", "annotations", note_annotation); }
  const std::string& problem() const { return problem_; }  // why the Lease cannot be read or written

 private:
  Task<Result<>> write(bool releasing, Duration timeout, Stop stop);
  Task<> renew(Stop stop);
  Task<> reread(Stop stop);
  const Json& stored() const;  // null if there is none

  Json convert(const Json& object) override { return object; }
  void updated() override;
  void list_started(const Resource& resource) override;
  void synced() override;
  void interrupted(const Error& why) override;

  Client& worker_;
  std::string ns_;
  Callbacks callbacks_;
  Scope scope_;
  LeaseClock clock_;
  Duration timeout_;  // follows how long the server takes
  bool watching_ = false, was_silent_ = false;
  MonoTime renew_at_, list_started_at_;
  std::multiset<MonoTime> unanswered_;  // when each renewal under way was sent
  MonoTime awaited_until_;              // no other is sent before then
  int failures_ = 0;
  std::string problem_;
  Signal wake_;
};

}  // namespace hubtether::kube
