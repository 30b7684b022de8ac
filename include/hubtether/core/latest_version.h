// Decides whether news of one object is newer than what is known. Watches, lists and the answers to the agent's own
// requests all report on it, in no fixed order.
//
// The highest resourceVersion wins, and a deletion has a version like any other change. But the answer to a request
// that was sent after the last news always wins, because versions go backwards when etcd is restored.
#pragma once

#include "hubtether/core/object.h"
#include "hubtether/core/time.h"

namespace hubtether {

class LatestVersion {
 public:
  struct News {
    std::string version;  // the list's, if a list lacks the object; empty for a 404
    bool gone = false;
    Sequence asked = 0;  // when its request or list was sent; 0 for a watch event
  };

  // False if the news is late, and must be ignored.
  bool accept(const News& news, Sequence now) {
    const bool is_lower = news.version.empty() || is_later(version_, news.version);
    if (news.asked <= heard_ && (is_lower || (gone_ && news.version == version_))) return false;
    if (!news.version.empty()) version_ = news.version;
    gone_ = news.gone;
    heard_ = now;
    return true;
  }

 private:
  std::string version_;
  bool gone_ = false;
  Sequence heard_ = 0;
};

}  // namespace hubtether
