// Answers a `fleet rescue`: it hands the sources that a hub has missed to the followed hub, part by part.
#pragma once

#include <deque>

#include "hubtether/daemon/elector.h"
#include "hubtether/engine/engine.h"
#include "hubtether/hub/mailbox.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`; so must everything that it is given.
class HandIn {
 public:
  // `has_archive` says whether the kept sources have been loaded.
  HandIn(std::deque<hub::Mailbox>& mailboxes, const Elector& elector, engine::Engine& engine,
         std::function<bool()> has_archive, Scope& parent);

  void wake() { wake_.notify(); }

 private:
  struct Rescue {
    std::size_t hub;
    std::string id, bytes;
    MonoTime expires;
    std::optional<std::size_t> sent;
  };

  const hub::Request* asked_on(std::size_t hub) const;
  Task<> run();
  Task<Result<>> step();
  Task<Result<>> begin(std::size_t hub, hub::Request request);
  Task<std::string> collect(std::string target, MonoTime deadline);
  bool is_ready(std::size_t target) const;

  std::deque<hub::Mailbox>& mailboxes_;
  const Elector& elector_;
  engine::Engine& engine_;
  const std::function<bool()> has_archive_;
  Scope scope_;
  std::optional<Rescue> rescue_;
  std::string expired_;  // the id of a request that is still there
  Signal wake_;
};

}  // namespace hubtether::daemon
