// The invariants. They are judged from the world's history and from what the world has told each agent, never from
// what the code under test believes, and none of that code is included here. A breach throws a Violation.
#pragma once

#include "world.h"

namespace hubtether::sim {

// A request that changes an object on the worker.
struct Write {
  enum class Verb { apply, prune, release };
  Verb verb = Verb::apply;
  std::string writer;
  HubId hub = 0;  // on whose behalf
  std::size_t key = 0;
  Serial uid = 0;  // the precondition; 0 for "only if absent"
  int content = 0;
  std::string digest;
  Serial cause = 0;  // the latest change that led to it, on the hub or on the worker
};

// What an agent has been told and has no excuse to forget.
struct Recollection {
  struct OfHub {
    std::optional<Claim> claim;  // the last one read
    bool weighed = false;        // that claim is no longer new
    bool conceded = false;
    Serial complete = 0;  // when it was shown to be …/complete; 0 once it has been read as anything else
  };
  std::optional<HubId> followed;
  std::optional<Claim> followed_claim;
  std::array<OfHub, 2> hubs;
};

// One for a run: what outlasts the agents.
class Judge {
 public:
  explicit Judge(World& world);

  // The worker is about to store this.
  void admit(const Write& write) const;

  // How the worker differs from a hub; empty if it does not.
  std::string difference_from(HubId hub) const;

  Recollection stored;  // travels with the state ConfigMap

 private:
  friend class Shadow;

  struct Absence {
    Duration since{};  // by `following`
    bool approved = false;
  };
  struct Tenure {
    Duration following{};  // in all, over every term
    std::vector<Absence> absences;
  };

  std::optional<Serial> barred_since(HubId hub) const;

  World& world_;
  std::array<Tenure, 2> tenures_;
};

// One for a term: hears whatever the agent hears, and checks whatever it does.
class Shadow {
 public:
  Shadow(Judge& judge, const Recollection& recollection);

  void read(HubId hub, Serial started, const std::optional<Version<Record>>& answer);
  void watched(HubId hub, const Record& record);
  void listed(HubId hub, const Version<Source>& source);
  void list_finished(HubId hub, const std::vector<Version<Source>>& list);
  void changed(HubId hub, const Version<Source>& source);
  void interrupted(HubId hub) { views_[hub].whole = false; }
  void approved();

  // After every read.
  void chose(std::optional<HubId> hub);
  // It holds the Lease, has stored its state and has seen the whole worker, so it can answer for all that it has heard.
  void caught_up();
  // The write is leaving. Returns it with its full cause.
  Write sending(Write write);

  Recollection recollect();

 private:
  // A source is `deleted` or `released` if a watch showed it go on a hub that has spoken for the worker ever since.
  enum class Fate { missing, present, deleted, released };
  struct Shown {
    Fate fate = Fate::missing;
    Serial serial = 0;

    bool present() const { return fate == Fate::present; }
  };
  struct View {
    Serial read_started = 0, read_arrived = 0, claim_arrived = 0, record_born = 0;
    bool answered = false;
    std::optional<Record> record;
    bool whole = false;  // the sources have been listed, and watched since
    std::vector<Shown> sources;
  };

  bool is_candidate(HubId hub) const;
  bool has_left(HubId hub) const;
  const char* reason_not_to_write(HubId hub) const;
  void note_records();
  void check_switch(HubId from, HubId to);
  void weigh_claims();
  void set_speaker(std::optional<HubId> hub);
  void run_clock();
  Serial check_content(const Write& write) const;
  void check_prune(const Write& write);
  void check_mass(const Write& write);

  Judge& judge_;
  World& world_;
  Recollection recollection_;
  std::array<View, 2> views_;
  std::optional<HubId> speaker_;  // the chosen hub, until it answers and is not chosen
  bool following_ = false, refusing_ = false;
  MonoTime clock_read_at_;
  std::vector<std::pair<MonoTime, Serial>> prunes_;  // unapproved, with the uid
};

}  // namespace hubtether::sim
