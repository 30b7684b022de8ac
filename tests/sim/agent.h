// Stands for one process of the daemon and its kube::Lease: it waits for the Lease, and runs terms while it holds it.
// Destroying it is `kill -9`.
#pragma once

#include "term.h"

namespace hubtether::sim {

class Agent {
 public:
  Agent(World& world, Judge& judge, Host& host, std::string identity)
      : world_(world),
        judge_(judge),
        host_(host),
        tasks_(world, host),
        clock_(std::move(identity)),
        watch_(tasks_, worker_server, world.lease,
               {.list_finished = [this](const auto& list) { on_listed(list[0]); },
                .changed = [this](const auto& lease) { on_changed(lease); },
                .interrupted = [this](bool) { watching_ = false; }}) {
    world_.timeline.say(name(), "starts");
  }

  const std::string& name() const { return clock_.identity(); }
  Term* term() { return term_.get(); }

  // SIGTERM.
  void stop() {
    tasks_.after(0s, [this] {
      stopping_ = true;
      step();
    });
  }

 private:
  static constexpr Duration timeout = 3s;

  Moment now() const { return tasks_.now(); }
  bool holds() const { return clock_.holds(now()); }

  void on_listed(const Version<Lease>& lease) {
    watching_ = true;
    holds() ? step() : take(lease);
  }

  void on_changed(const Version<Lease>& lease) {
    if (lease.serial > stored_.serial) take(lease);
  }

  void take(const Version<Lease>& lease) {
    stored_ = lease;
    clock_.observe(lease.value.holder, std::to_string(lease.value.renewal), now());
    if (term_) term_->lease_moved();
    step();
  }

  void step_at(Moment when) {
    tasks_.at(when, [this] { step(); });
  }

  // Does whatever is due. Harmless at any other time.
  void step() {
    if (term_ && (stopping_ || (!holds() && world_.plant != Plant::lease))) term_->end();
    if (writing_) return;
    if (stopping_ && !term_) return release();
    if (holds() && !term_) begin_term();
    if (term_ ? !holds() : !watching_) return;
    const Moment due = term_ ? std::min(write_at_, clock_.write_until()) : std::max(write_at_, clock_.free_at());
    if (now() >= due) return write(name());
    if (std::exchange(alarm_, due) != due) step_at(due);
  }

  void begin_term() {
    world_.timeline.say(name(), "begins a term");
    term_ = Term::begin(world_, judge_, host_, clock_, [this] {
      tasks_.after(0s, [this] {
        world_.timeline.say(name(), "has ended its term");
        term_.reset();
        step();
      });
    });
  }

  void release() {
    clock_.resign();
    if (stored_.value.holder == name()) write("");
    tasks_.close();
  }

  void write(const std::string& holder) {
    writing_ = true;
    write_at_ = now() + kube::LeaseClock::renew_every;
    const auto store = [&world = world_, holder, expected = stored_.serial] {
      const bool conflict = world.lease.latest()[0].serial != expected;
      if (!conflict && !holder.empty() && holder != world.lease.find()->holder && world.state.exists) {
        world.count(Event::handover);
      }
      if (!conflict) world.lease.put({holder, world.timeline.serial()});
      return std::pair(conflict, world.lease.latest()[0]);  // the reread after a conflict rides along
    };
    tasks_.request(worker_server, timeout, store, [this, sent = now()](const auto& reply) {
      writing_ = false;
      if (!reply || reply->first) write_at_ = now() + 250ms;
      if (!reply) return on_timeout();
      const auto& [conflict, lease] = *reply;
      const bool overtaken = clock_.holder() != name() && stored_.serial > lease.serial;
      if (!conflict && !overtaken) clock_.renewed(sent);
      conflict || !overtaken ? take(lease) : step();
    });
    if (term_) step_at(clock_.write_until());
  }

  void on_timeout() {
    watch_.reset();
    if (term_) term_->reset_worker_connections();
    step();
  }

  World& world_;
  Judge& judge_;
  Host& host_;
  Tasks tasks_;
  kube::LeaseClock clock_;
  Watch<Lease> watch_;
  std::unique_ptr<Term> term_;
  Version<Lease> stored_;
  Moment write_at_, alarm_;
  bool watching_ = false, writing_ = false, stopping_ = false;
};

}  // namespace hubtether::sim
