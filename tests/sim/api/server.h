// A Kubernetes API server in memory. It answers at once: delays and faults belong to the network.
#pragma once

#include "api/call.h"

namespace hubtether::sim {

class ApiServer {
 public:
  // A server may put fewer items on a page than the client asked for, so `page_size` makes short lists paginate.
  ApiServer(Timeline& timeline, Serial first_version, Duration clock_skew, std::size_t page_size)
      : store_(timeline, first_version, clock_skew), page_size_(page_size) {}

  // Anything but a watch.
  Answer serve(const Call& call);

  // One line of a watch: for a change, if the watch is to show it; for the present revision; for a compacted one.
  std::optional<Answer> watch_event(const Query& query, const Version& change) const;
  Answer bookmark(const Query& query) const;
  static Answer expiry_event();

  // Writes by people and controllers. `put` creates or replaces, status included.
  void put(const Address& address, Json object);
  void erase(const Address& address);

  Store& store() { return store_; }
  const Store& store() const { return store_; }

 private:
  Answer list(const Call& call) const;
  Answer create(const Call& call);
  Answer change(const Call& call, const Version* live);
  Answer remove(const Call& call, const Version& live);
  Answer commit(const Call& call, const Address& address, Json object);

  Store store_;
  const std::size_t page_size_;
};

}  // namespace hubtether::sim
