// The mailbox is a namespace on each hub, through which operators and workers talk. It is apart from the records and
// the sources, so that no rule opens it. A worker has rights on its own four objects there, by name.
#pragma once

#include "hubtether/core/digest.h"

namespace hubtether::mailbox {

inline std::string namespace_beside(const std::string& record_ns) {
  const std::string name = record_ns + "-hubtether";
  return name.size() <= 63 ? name
                           : record_ns.substr(0, 44) + "-" + Digest::of(record_ns).hex().substr(0, 8) + "-hubtether";
}

inline constexpr const char* holds_key = "holds.json.gz";
inline constexpr std::size_t room_for_holds = 1000U << 10U;

inline std::string inbox_of(const std::string& worker) { return worker + ".requests"; }  // a ConfigMap that it reads
inline std::string holds_of(const std::string& worker) { return worker + ".holds"; }     // one that it writes
inline std::string outbox_of(const std::string& worker) { return worker + ".rescue"; }   // a Secret that it fills
inline std::string update_of(const std::string& worker) { return worker + ".update"; }   // and one that it reads

}  // namespace hubtether::mailbox
