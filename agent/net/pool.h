// The connections to one cluster, in two lanes. Urgent requests have HTTP/1.1 connections to themselves, so nothing
// queues in front of them. All others share one connection by HTTP/2, if the server speaks it.
//
// A dial belongs to the pool. It goes on when the request that wanted it gives up, and serves the next one.
#pragma once

#include <list>

#include "connector.h"
#include "http2.h"

namespace hubtether::net {

struct Pooled {
  bool idle() const { return idle_since.has_value(); }
  bool is_free() const { return session ? session->has_room() : idle(); }

  // Its request can safely be repeated on another connection.
  bool repeatable() const { return !idle() && !session && !writes && connection->unanswered(); }

  std::shared_ptr<Connection> connection;
  std::shared_ptr<Http2Session> session;  // if requests share it. It is then never idle, and nobody gives it back
  std::optional<MonoTime> idle_since;
  bool urgent = false;
  bool writes = false;  // its latest request is not a GET
};

// Its tasks keep it alive, so its owner must drop_everything() in the end.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  using Slot = std::list<Pooled>::iterator;

  Pool(const Route& route, Peer peer) : server_(route.endpoint.server.str()), connector_(route, peer) {}
  void drop_everything();

  Result<> use_tls(const TlsMaterial& material);

  // An idle connection, or a session with room.
  Task<Result<Slot>> take(bool urgent, Duration timeout, Stop stop);
  void give_back(Slot slot);
  void close_idle(Duration silent_for = {});

  // Polls would not notice if connections through another hop died. So only those of the latest dial's hop stay, or if
  // that was given up, those of this one.
  void keep_one_hop(const Hop& answering);

  // As in Transport.
  void drop_connections(Duration patience);
  void doubt_connections(Duration patience);
  void drop_overtaken();
  void close_spare_connections();
  std::size_t address_count() const { return connector_.hops().count(); }

 private:
  struct Dial {
    std::stop_source stop;
    bool in_doubt = false;
  };
  struct Lane {
    std::list<Dial> dials;
    std::size_t waiting = 0;
    std::uint64_t failures = 0;  // of dials
    Error error;                 // of the latest
    Signal changed;
  };

  Lane& lane(bool urgent) { return urgent ? urgent_ : ordinary_; }
  std::optional<Slot> find_free(bool urgent);
  static Task<> dial(std::shared_ptr<Pool> self, bool urgent, Duration patience, std::list<Dial>::iterator entry);
  void add(std::shared_ptr<Connection> connection, bool urgent);
  void drop_if(const std::function<bool(const Pooled&)>& matches, Duration patience = {});

  const std::string server_;
  Connector connector_;
  std::list<Pooled> pool_;  // the most recently used first
  Lane urgent_, ordinary_;
  bool lacks_http2_ = false;
  Duration doubt_patience_{};  // an answer that is arriving may pause for this long, even if a poll overtakes it
  int failures_in_a_row_ = 0;
  MonoTime redial_at_;  // of the ordinary lane. Urgent requests pace themselves
  Signal reconnected_;
  Scope tasks_;
};

}  // namespace hubtether::net
