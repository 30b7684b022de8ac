// The connections to one cluster: it dials them, lends them out, and keeps their number within bounds.
#pragma once

#include <list>

#include "http2.h"

namespace hubtether::net {

// Reports and token renewal use one more each, so a cluster gets at most 32 connections.
inline constexpr std::size_t pool_size = 30;

struct Pooled {
  bool idle() const { return idle_since.has_value(); }

  // Its request can safely be repeated on another connection.
  bool repeatable() const { return !idle() && !writes && connection->unanswered(); }

  std::shared_ptr<Connection> connection;
  std::shared_ptr<Http2Session> session;  // if watches share it. It is then never idle, and nobody gives it back
  std::optional<MonoTime> idle_since;
  bool writes = false;    // its latest request is not a GET
  bool reserved = false;  // for urgent requests
};

class Pool {
 public:
  using Slot = std::list<Pooled>::iterator;

  Pool(const Route& route, Peer peer);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  Result<> use_tls(const TlsMaterial& material);

  std::optional<Slot> take_idle(bool urgent);
  Task<Result<Slot>> dial(bool offers_http2, MonoTime deadline, Stop stop);
  void give_back(Slot slot, bool urgent = false);

  std::shared_ptr<Http2Session> session_with_room() const;
  std::size_t sessions() const;

  // As in Transport.
  void drop_connections(Duration patience);
  void drop_repeatable() { drop_if(&Pooled::repeatable); }
  void close_spare_connections();
  std::size_t address_count() const { return hops_.count(); }

 private:
  void move_to(const Hop& hop);
  void make_room();
  void drop_if(const std::function<bool(const Pooled&)>& matches, Duration patience = {});

  const std::string server_name_;
  const Peer peer_;
  Hops hops_;
  TlsMaterial material_;
  TlsContext context_;
  std::list<Pooled> pool_;  // the most recently used first
};

}  // namespace hubtether::net
