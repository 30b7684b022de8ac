// What lies between an agent's socket and an API server's store: delays, outages, load shedding and the watches.
#pragma once

#include <memory>

#include "world/world.h"

namespace hubtether::sim {

// From one node to one server.
struct Link {
  MonoTime cut_until;
  bool refuses = false;  // while cut; otherwise it hangs
  MonoTime reset_at;     // connections from before this are closed
};
using Links = std::array<Link, server_count>;

// What is wrong with one server, for every node.
struct Trouble {
  MonoTime slow_until;
  Duration slowest{};  // one way
  MonoTime throttles_until;
  bool throttles_only_watches = false;
  MonoTime fails_later_pages_until;
};

struct Packet {
  enum class Type { connected, answer, event, end, reset };  // a watch gets an empty answer, events and an end
  Type type = Type::reset;
  Answer answer;
};

// The client's end of one connection. Dropping it closes the connection, but recalls no request that has left.
struct Socket {
  ServerId server;
  const Link& link;
  std::function<void()> readable;
  std::deque<Packet> inbox;
  MonoTime last_arrival;
};

class Network {
 public:
  // An open watch, on the server.
  struct Watch {
    ServerId server = 0;
    Query query;
    Writer client = someone_else;
    std::weak_ptr<Socket> socket;
  };

  explicit Network(World& world);

  void connect(const std::shared_ptr<Socket>& socket);
  // `stored` is called if the request changes an object, even when its sender is gone by then.
  void send(const std::shared_ptr<Socket>& socket, std::shared_ptr<const Call> call,
            std::function<void(const Version&)> stored);

  // Faults.
  void cut(Link& link, MonoTime until, bool refuses);
  Trouble& trouble(ServerId server) { return troubles_.at(server); }
  const std::vector<Watch>& open_watches();
  void hold_back(const Watch& watch, MonoTime until);  // and any watch that replaces it
  void silence(const Watch& watch);                    // for good, and its client is not told
  void end(const Watch& watch, Packet::Type how);
  void compact(ServerId server, const Kind* expiring);  // the open watches of that kind get 410

 private:
  struct Lag {
    ServerId server;
    Query query;
    MonoTime until;
  };

  Duration latency(ServerId server);
  Answer serve(ServerId server, const Call& call);
  void open_watch(const std::shared_ptr<Socket>& socket, const Call& call);
  void show(const Watch& watch, const Version& change);
  void stream(const Watch& watch, Packet packet);
  void deliver(const std::shared_ptr<Socket>& socket, MonoTime leaves, Packet packet);

  World& world_;
  std::array<Trouble, server_count> troubles_;
  std::vector<Watch> watches_;
  std::vector<Lag> lags_;
};

}  // namespace hubtether::sim
