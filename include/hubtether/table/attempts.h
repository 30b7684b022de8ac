// How the writes of one object have gone: failures and their backoff, repairs and fights. Pure.
#pragma once

#include <optional>
#include <string>

#include "hubtether/apply/ownership.h"

namespace hubtether::table {

using apply::DesiredObject, apply::DesiredPtr, apply::LiveObject;
using rules::Key, rules::Mode, rules::Side;

class Attempts {
 public:
  // A write whose effect no watch of the engine shows.
  struct Done {
    Digest digest, content;              // of the entry; of the patched object
    std::string version, version_after;  // of the object
    std::optional<MonoTime> until;       // then it is looked at again

    bool covers(const DesiredObject& entry) const;
  };

  // Whether an error is worth telling after this many failures in a row. Conflicts and refusals for load mostly pass.
  static bool is_reported(const Error& error, int earlier_failures);

  void fail(const Error& error, MonoTime now);
  void clear_failures();
  void retry_at_once();                   // something has changed that may be the cure; a fight's backoff stays
  void end_backoff() { ready_at_ = {}; }  // a fight's too
  void note_write(bool repair, MonoTime now);

  int failures() const { return failures_; }
  const std::string& error() const { return error_; }
  MonoTime ready_at() const { return ready_at_; }
  MonoTime written_at() const { return written_at_; }
  bool fighting(MonoTime now) const;

  std::string rival;  // the field manager that last changed the object
  std::optional<Done> done;
  std::string unknown_fields;  // that the last write had to leave out
  bool is_probe = false;       // it is tried again, on behalf of all objects that lack the same fields

 private:
  Duration repair_delay() const;

  int failures_ = 0, refusals_at_gate_ = 0, repairs_ = 0;
  std::string error_;
  MonoTime ready_at_, written_at_, repaired_at_;
};

}  // namespace hubtether::table
