// Stands for sync::carry_out and for the worker's API server: one job of the planner, from the fence to its result.
#pragma once

#include "hubtether/core/text.h"
#include "hubtether/sync/planner.h"
#include "judge.h"
#include "network.h"
#include "objects.h"

namespace hubtether::sim {

// Keeps itself alive until it is done, or until `tasks` is closed.
class Errand : public std::enable_shared_from_this<Errand> {
 public:
  struct Context {
    Tasks& tasks;
    Judge& judge;
    Shadow& shadow;
    std::string writer;
    std::function<bool(const sync::Job&)> permitted;
    std::function<void(const sync::Job&, const sync::JobResult&)> done;
  };

  Errand(const Context& context, sync::Owner owner, sync::Job job)
      : context_(context), owner_(std::move(owner)), job_(std::move(job)), key_(number(job_.key.name)) {}

  void run() {
    if (job_.action != sync::Action::write || !job_.look_first)
      return write(job_.actual ? number(job_.actual->uid) : 0);
    context_.tasks.request(
        worker_server, timeout, [&copies = context_.tasks.world.copies, key = key_] { return copies.latest()[key]; },
        [self = shared_from_this()](const auto& copy) { copy ? self->on_looked(*copy) : self->time_out(); });
  }

 private:
  static constexpr Duration timeout = 5s;

  struct Reply {
    int status;
    Version<Copy> copy;
  };

  static std::uint64_t number(const std::string& digits) { return parse_unsigned(digits).value_or(0); }

  static Reply serve(World& world, const Judge& judge, const Write& write) {
    const Copy* copy = world.copies.find(write.key);
    if (write.uid != (copy != nullptr ? copy->uid : 0)) return {copy != nullptr ? 409 : 404};
    judge.admit(write);
    world.count(Event::write);
    if (write.verb == Write::Verb::prune) {
      world.copies.erase(write.key);
    } else if (write.verb == Write::Verb::release) {
      world.count(Event::release);
      world.copies.put({copy->uid, copy->content}, write.key);
    } else {
      world.copies.put({copy != nullptr ? copy->uid : world.timeline.serial(), write.content, true, write.digest},
                       write.key);
    }
    return {200, world.copies.latest()[write.key]};
  }

  void on_looked(const Version<Copy>& copy) {
    result_.absent = !copy.exists;
    if (result_.absent) return write(0);
    result_.object = to_object(copy);
    const sync::Actual actual = sync::summarise(sync::Side::worker, result_.object, owner_);
    const bool ours =
        actual.owned || (job_.actual && job_.actual->owned && job_.actual->uid == actual.uid && actual.rule.empty());
    if (!ours && !job_.wanted->adopt) return finish(fail(std::string(sync::not_ours)));
    const bool right = actual.owned && actual.applied == job_.wanted->digest && satisfies(result_.object, *job_.wanted);
    right ? finish({}) : write(copy.value.uid);
  }

  // The gate is asked again once there is a connection, which takes time.
  void write(Serial uid) {
    context_.tasks.after(context_.tasks.latency(worker_server), [self = shared_from_this(), uid] { self->send(uid); });
  }

  void send(Serial uid) {
    if (!context_.permitted(job_)) return finish(fail("stopped", Fault::stopped));
    Write write{.verb = job_.action == sync::Action::prune ? Write::Verb::prune : Write::Verb::release,
                .writer = context_.writer,
                .hub = job_.ticket.hub,
                .key = key_,
                .uid = uid,
                .cause = job_.actual ? number(job_.actual->version) : 0};
    if (job_.wanted) {
      const Json body = sync::marked(*job_.wanted, rule_name, owner_);
      write.verb = Write::Verb::apply;
      write.content = static_cast<int>(number(text_at(body, "data", "content")));
      write.digest = text_at(body, "metadata", "annotations", marks::digest);
    }
    World& world = context_.tasks.world;
    world.timeline.say(context_.writer, "sends ", job_.wanted ? "an apply" : "a prune or release", " of object ", key_,
                       " for ", hub_name(write.hub));
    if (job_.repairs) world.count(Event::repair);
    context_.tasks.request(
        worker_server, timeout,
        [&world, &judge = context_.judge, sent = context_.shadow.sending(write)] { return serve(world, judge, sent); },
        [self = shared_from_this()](const auto& reply) { reply ? self->on_reply(*reply) : self->time_out(); });
  }

  void on_reply(const Reply& reply) {
    const bool prune = job_.action == sync::Action::prune;
    result_.wrote = reply.status == 200;
    if (result_.wrote || prune) result_.absent = !result_.wrote;
    if (result_.wrote && !prune) result_.object = to_object(reply.copy);
    result_.wrote || prune ? finish({}) : finish(fail(Error{"refused", Fault::refused, reply.status}));
  }

  void time_out() { finish(fail("no answer", Fault::network)); }

  void finish(Result<> outcome) {
    result_.outcome = std::move(outcome);
    context_.done(job_, result_);
  }

  const Context& context_;
  sync::Owner owner_;
  sync::Job job_;
  std::size_t key_;
  sync::JobResult result_;
};

}  // namespace hubtether::sim
