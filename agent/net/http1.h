// One request on an HTTP/1.1 connection that is taken from the pool, and given back to it.
#pragma once

#include "pool.h"

namespace hubtether::net {

// `bytes` is the encoded request.
Task<Outcome> exchange_alone(Pool& pool, Pool::Slot slot, std::string bytes, const Stream* stream, Duration timeout,
                             Stop stop);

// For an urgent read. HTTP/1.1 can call a request off only by closing its connection, and a server that is slow would
// then have a handshake to do as well. So the read goes on in `tasks` without its caller, and the connection is used
// again.
Task<Outcome> poll_alone(std::shared_ptr<Pool> pool, Pool::Slot slot, std::string bytes, const Request& request,
                         Scope& tasks, Stop stop);

}  // namespace hubtether::net
