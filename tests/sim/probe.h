// Stands for daemon::Probe: reads one hub's record at every poll, whenever its watch stirs, and whenever the fence
// asks.
#pragma once

#include "hubtether/election/election.h"
#include "hubtether/sync/gate.h"
#include "judge.h"
#include "network.h"
#include "objects.h"

namespace hubtether::sim {

class Probe {
 public:
  using Answer = election::Observation::Answer;
  using Report = std::function<void(election::Observation, Serial record_uid)>;

  Probe(Tasks& tasks, HubId hub, sync::Gate& gate, Shadow& shadow, Report report)
      : tasks_(tasks),
        hub_(hub),
        gate_(gate),
        shadow_(shadow),
        report_(std::move(report)),
        watch_(tasks, hub, tasks.world.hubs[hub].record,
               {.list_started = [this] { watched_version_ = 0; },
                .listed = [this](const auto& record) { note(record); },
                .list_finished = [this](const auto&) { on_listed(); },
                .changed = [this](const auto& record) { on_changed(record); },
                .interrupted = [](bool) {}}) {
    read();
  }

  void read_after(Tick tick) {
    wanted_after_ = std::max(wanted_after_, tick);
    if (wanted_after_ > last_started_ && !reading_) read_at(tasks_.now());
  }

 private:
  static constexpr Duration poll_interval = 5s, timeout = 3s;

  void read_at(Moment when) {
    tasks_.at(when, [this, last = last_started_] {
      if (last == last_started_) read();
    });
  }

  void read() {
    reading_ = true;
    last_started_ = gate_.tick();
    const Moment next = tasks_.now() + tasks_.world.random.between(poll_interval, poll_interval * 11 / 10);
    tasks_.request(
        hub_, timeout, [&record = tasks_.world.hubs[hub_].record] { return record.latest()[0]; },
        [this, next, started = tasks_.world.timeline.serial(),
         saw_complete = std::exchange(saw_complete_, false)](const auto& answer) {
          shadow_.read(hub_, started, answer);
          on_read(answer, saw_complete);
          reading_ = false;
          read_at(wanted_after_ > last_started_ ? tasks_.now() : next);
        });
  }

  void on_read(const std::optional<Version<Record>>& answer, bool saw_complete) {
    election::Observation seen{.answer = Answer::unreachable,
                               .saw_complete = saw_complete,
                               .started = last_started_,
                               .finished = gate_.tick()};
    if (answer) {
      seen.answer = answer->exists ? Answer::record : Answer::gone;
      read_version_ = answer->exists ? answer->serial : 0;
      if (answer->exists) seen.record = election::read_record(to_object(answer->value));
      read_record_ = seen.record;
    } else {
      watch_.reset();
    }
    if (tasks_.world.plant == Plant::freeze) seen.record.freeze.clear();
    report_(std::move(seen), answer && answer->exists ? answer->born : 0);
  }

  void note(const Version<Record>& record) {
    shadow_.watched(hub_, record.value);
    saw_complete_ |= record.value.complete();
    watched_version_ = record.exists ? record.serial : 0;
  }

  void on_listed() {
    if (watched_version_ != read_version_) read_after(gate_.tick());
  }

  void on_changed(const Version<Record>& record) {
    note(record);
    if (record.exists && watched_version_ == read_version_) return;  // a read was first
    if (!record.exists || election::read_record(to_object(record.value)) != read_record_) gate_.record_changed(hub_);
    read_after(gate_.tick());
  }

  Tasks& tasks_;
  HubId hub_;
  sync::Gate& gate_;
  Shadow& shadow_;
  Report report_;
  Watch<Record> watch_;
  Tick wanted_after_ = 0, last_started_ = 0;
  Serial watched_version_ = 0, read_version_ = 0;  // 0 while there is no record
  election::Record read_record_;
  bool reading_ = false, saw_complete_ = false;
};

}  // namespace hubtether::sim
