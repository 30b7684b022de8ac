// The worker's nodes, each of which runs one instance of the agent.
#pragma once

#include "host/instance.h"

namespace hubtether::sim {

struct Node {
  Links links;
  std::optional<Instance> instance;
};

class Fleet {
 public:
  Fleet(World& world, Network& network, Judge& judge) : world_(world), network_(network), judge_(judge) {}

  std::vector<Node>& nodes() { return nodes_; }
  Settings& settings() { return settings_; }

  // Kills the instance that is there, if any.
  void start(Node& node) {
    node.instance.emplace(world_, network_, judge_, node.links, settings_, ++started_);
    world_.timeline.say(node.instance->name(), "starts");
  }

  // No agent runs until then.
  void stop_until(MonoTime when) {
    for (Node& node : nodes_) {
      start(node);
      node.instance->pause_until(when);
    }
  }

  // The node whose instance the Lease names, or null.
  Node* leader() {
    const auto holds = [this](const Node& node) { return node.instance->number() == world_.lease_holder(); };
    const auto found = std::ranges::find_if(nodes_, holds);
    return found != nodes_.end() ? &*found : nullptr;
  }

  // Mostly the leader, as a fault on any other node changes little.
  Node& victim() {
    return leader() != nullptr && !world_.random.one_in(8) ? *leader() : nodes_[world_.random.below(nodes_.size())];
  }

 private:
  World& world_;
  Network& network_;
  Judge& judge_;
  Settings settings_;
  std::vector<Node> nodes_{world_.setup.agents};
  Writer started_ = 0;
};

}  // namespace hubtether::sim
