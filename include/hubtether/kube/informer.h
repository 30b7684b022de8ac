// One list and watch of a collection, shared by all subscribers. It reports whether their caches are synced, and on
// request proves that they are current.
#pragma once

#include "hubtether/core/cache_state.h"
#include "hubtether/kube/restore_detector.h"
#include "hubtether/kube/watcher.h"

namespace hubtether::kube {

// May be destroyed at any time, except from inside a subscriber's call.
class Informer final : WatchHandler {
 public:
  class Subscriber {
   public:
    virtual ~Subscriber() = default;
    virtual void list_started(const Resource& resource) = 0;
    virtual void listed(Json object) = 0;
    virtual void list_finished() = 0;  // state() already shows it
    // While state() is not whole, the change is one that was missed in an outage.
    virtual void changed(Json object, bool deleted) = 0;
    virtual void state_changed() = 0;  // state() or proven() may have changed
    // If so, it may know objects that the informer never saw, and only a whole list tells it that they have gone.
    virtual bool learns_from_writes() const { return false; }
  };

  // A watch that is down for this long is an error. One that lags a list for this long is restarted.
  static constexpr Duration patience = 10s;

  Informer(Client& client, Query query, Duration first_retry, Scope& parent);

  // The informer keeps no objects, so it lists again for a subscriber that comes late.
  void subscribe(Subscriber& subscriber);
  void unsubscribe(Subscriber& subscriber) { std::erase(subscribers_, &subscriber); }

  CacheState state() const;
  const std::string& version() const { return version_; }

  // Keeps `high_water` up, which must outlive it. If a list shows a restore from a backup, it calls `restored` before
  // the subscribers hear that the list has finished.
  void watch_for_restores(HighWater& high_water, std::function<void()> restored);

  // Asks for a consistent list that starts from now on. proven() reaches `token` once the subscribers have been told
  // all that this list shows. A quiet watch cannot show that: it may be late, or dead.
  void request_proof(Sequence token);
  Sequence proven() const { return proven_; }

 private:
  void start_watcher();
  void set_phase(CacheState::Phase phase);
  void expect_watch();
  void tell_state();
  template <typename Tell>
  void tell_each(Json object, Tell tell);
  Task<> prove(Stop stop);
  Task<Result<bool>> catch_up_with_list(Stop stop);

  void list_started(const Resource& resource) override;
  void listed(Json object) override;
  void list_finished(const std::string& version) override;
  const Fingerprint* fingerprint() const override;
  void caught_up(const Resource& resource) override;
  void watch_opened() override;
  void changed(Json object, bool deleted) override;
  void bookmark(const std::string& version) override;
  void watch_closed(const Result<>& how) override;
  void interrupted(const Error& why) override;

  Client& client_;
  const Query query_;
  const Duration first_retry_;
  Scope scope_;
  std::optional<Scope> watcher_;
  std::vector<Subscriber*> subscribers_;

  CacheState::Phase phase_ = CacheState::Phase::loading;
  std::string failure_;                      // why the latest list or watch failed
  std::optional<Resource> resource_;         // from the start of a list until an interruption
  std::optional<MonoTime> unwatched_since_;  // a watch that opens only to end at once does not count
  bool overdue_ = false;
  std::unique_ptr<runtime::Timer> timer_;  // sets or clears the two above

  HighWater* high_water_ = nullptr;
  std::function<void()> restored_;
  std::optional<RestoreDetector> restore_detector_;  // from the start of a list until one has finished
  HighWater listed_high_water_;

  Fingerprint fingerprint_;
  std::string version_;         // of the latest list, event or bookmark
  std::string proven_version_;  // of the latest proof
  Signal moved_;
  Sequence requested_ = 0, proven_ = 0;
  Sequence listing_for_ = 0;  // what the watcher's own list will prove
  std::string proof_error_;
};

// Holds an informer, and stays subscribed to it, for as long as it lives.
class Subscription {
 public:
  Subscription(std::shared_ptr<Informer> informer, Informer::Subscriber& subscriber)
      : informer_(std::move(informer)), subscriber_(subscriber) {
    informer_->subscribe(subscriber_);
  }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription() { informer_->unsubscribe(subscriber_); }

  Informer* operator->() const { return informer_.get(); }

 private:
  std::shared_ptr<Informer> informer_;
  Informer::Subscriber& subscriber_;
};

}  // namespace hubtether::kube
