// Limits the memory of messages that are still arriving. A limit for each would not do, since any number of connections
// may be receiving one. Large objects are rare, so only one large message is buffered at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <string>

#include "hubtether/core/result.h"

namespace hubtether::net {

class MemoryBudget {
 public:
  static constexpr std::size_t large = std::size_t{4} << 20;

  MemoryBudget() = default;
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget() { release(); }

  // Call before `more` bytes are appended.
  Result<> make(std::string& message, std::size_t more) {
    const std::size_t size = message.size() + more;
    if (size > large && holder != this) {
      if (holder != nullptr) return fail("it is larger than the limit of 4 MiB that holds while another such is read");
      holder = this;
    }
    // A string that grows by itself may take twice what it needs.
    if (size > large / 32) message.reserve(std::max(std::bit_ceil(size), large / 8));
    return {};
  }

  // The message's memory has been freed.
  void release() {
    if (holder == this) holder = nullptr;
  }

 private:
  static inline thread_local const MemoryBudget* holder = nullptr;
};

}  // namespace hubtether::net
