// The Secrets on the worker that hold the kept sources. agent/state/README.md describes the format.
//
// A blob is cut into pieces, which go wherever there is room. It is named by its digest, so one that lacks a piece
// after a crash gives itself away.
#pragma once

#include <set>

#include "hubtether/core/digest.h"
#include "hubtether/kube/client.h"

namespace hubtether::state {

class KeptStore {
 public:
  KeptStore(kube::Client& worker, std::string ns, std::function<bool()> permitted = nullptr)
      : worker_(worker), ns_(std::move(ns)), permitted_(std::move(permitted)) {}

  // The blobs that are whole. Call it before the rest, and again after any of them has failed.
  Task<Result<std::vector<std::string>>> load(Stop stop);

  bool has(const Digest& blob) const { return whole_.contains(blob); }
  bool has_room(std::size_t size) const { return places_for(size).has_value(); }
  bool is_cramped() const { return is_cramped_; }  // the agent lacks the right to some of the Secrets

  // These three only plan.
  void drop(const Digest& blob);
  void keep_only(const std::set<Digest>& blobs);
  bool add(const std::string& blob);  // false if there is no room for it
  Task<Result<>> write(Stop stop);

 private:
  struct Shard {
    std::string name;
    std::size_t room = 0;
    bool exists = false;
    std::size_t used = 0;
    std::map<std::string, std::size_t> pieces;  // their cost, by key
    Json changes = Json::object();

    void put(const std::string& key, std::size_t size);
  };

  std::optional<std::vector<std::size_t>> places_for(std::size_t size) const;  // the shard of each piece
  Task<Result<>> write(Shard& shard, Stop stop);

  kube::Client& worker_;
  const std::string ns_;
  const std::function<bool()> permitted_;
  std::vector<Shard> shards_;
  std::set<Digest> whole_;
  bool is_cramped_ = false;
};

}  // namespace hubtether::state
