#include "hubtether/state/kept_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/marks.h"

namespace hubtether::state {
namespace {

constexpr std::string_view piece_prefix = "_kept.";  // no hub's token can have such a key
constexpr std::size_t piece_size = 64U << 10U;
constexpr std::size_t piece_overhead = 128;  // its key, which managedFields repeats
constexpr std::size_t shard_room = 1000U << 10U;
// Every agent may write the Secret of its tokens, even one whose roles are from before there were others.
constexpr std::size_t room_beside_tokens = 512U << 10U;

Digest blob_of(std::string_view key) { return Digest::from_hex(key.substr(piece_prefix.size(), 32)); }

}  // namespace

void KeptStore::Shard::put(const std::string& key, std::size_t size) {
  if (pieces.emplace(key, size + piece_overhead).second) used += size + piece_overhead;
}

Task<Result<std::vector<std::string>>> KeptStore::load(Stop stop) {
  shards_.clear();
  whole_.clear();
  is_cramped_ = false;
  std::vector<std::string> names(marks::kept_secrets.begin(), marks::kept_secrets.end());
  names.emplace_back(marks::token_secret);
  std::map<std::string, std::string> pieces;
  for (const std::string& name : names) {
    kube::Call call{.path = kube::secrets.path(ns_, name), .timeout = kube::patient_timeout, .secret = true};
    const auto secret = co_await worker_.call(std::move(call), stop);
    const bool is_forbidden = !secret && secret.error().status == 403;
    is_cramped_ |= is_forbidden;
    if (is_forbidden) continue;
    if (!secret && secret.error().fault != Fault::not_found)
      co_return fail(fmt::format("cannot read Secret {}/{}", ns_, name), secret.error());
    Shard& shard = shards_.emplace_back(
        Shard{name, name == marks::token_secret ? room_beside_tokens : shard_room, secret.has_value()});
    if (!secret) continue;
    for (const auto& [key, value] : members(at(*secret, "data"))) {
      if (!key.starts_with(piece_prefix)) continue;
      pieces[key] = base64_decode(text(value)).value_or("");
      shard.put(key, pieces[key].size());
    }
  }
  std::map<Digest, std::string> joined;
  for (auto& [key, piece] : pieces) joined[blob_of(key)] += std::exchange(piece, {});
  std::vector<std::string> blobs;
  for (auto& [digest, blob] : joined) {
    if (Digest::of(blob) != digest) continue;
    whole_.insert(digest);
    blobs.push_back(std::move(blob));
  }
  co_return blobs;
}

void KeptStore::drop(const Digest& blob) {
  if (whole_.erase(blob) > 0) keep_only(whole_);
}

void KeptStore::keep_only(const std::set<Digest>& blobs) {
  std::erase_if(whole_, [&](const Digest& blob) { return !blobs.contains(blob); });
  for (Shard& shard : shards_) {
    std::erase_if(shard.pieces, [&](const auto& piece) {
      if (has(blob_of(piece.first))) return false;
      shard.used -= piece.second;
      shard.changes[piece.first] = nullptr;
      return true;
    });
  }
}

std::optional<std::vector<std::size_t>> KeptStore::places_for(std::size_t size) const {
  std::vector<std::size_t> free(shards_.size()), places;
  std::ranges::transform(shards_, free.begin(),
                         [](const Shard& each) { return each.room - std::min(each.room, each.used); });
  for (std::size_t start = 0; start < size; start += piece_size) {
    const std::size_t cost = std::min(piece_size, size - start) + piece_overhead;
    const auto place = std::ranges::find_if(free, [&](std::size_t left) { return left >= cost; });
    if (place == free.end()) return std::nullopt;
    *place -= cost;
    places.push_back(place - free.begin());
  }
  return places;
}

bool KeptStore::add(const std::string& blob) {
  const auto places = places_for(blob.size());
  if (!places) return false;
  const Digest digest = Digest::of(blob);
  for (std::size_t index = 0; index < places->size(); ++index) {
    const std::string key = fmt::format("{}{}.{:04}", piece_prefix, digest.hex(), index);
    const std::string piece = blob.substr(index * piece_size, piece_size);
    Shard& shard = shards_[(*places)[index]];
    shard.put(key, piece.size());
    shard.changes[key] = base64_encode(piece);
  }
  whole_.insert(digest);
  return true;
}

Task<Result<>> KeptStore::write(Stop stop) {
  for (Shard& shard : shards_) {
    if (shard.changes.empty()) continue;
    if (const auto written = co_await write(shard, stop); !written)
      co_return fail(fmt::format("cannot write Secret {}/{}", ns_, shard.name), written.error());
  }
  co_return Result<>();
}

Task<Result<>> KeptStore::write(Shard& shard, Stop stop) {
  const bool goes = shard.pieces.empty() && shard.name != marks::token_secret;
  const std::string path = kube::secrets.path(ns_, shard.name);
  std::vector<kube::Call> calls;
  if (goes) {
    calls.push_back({.method = "DELETE", .path = path});
  } else {
    const Json empty = {{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"name", shard.name}}}};
    if (!shard.exists) calls.push_back(kube::apply_call(kube::secrets, ns_, empty, marks::field_manager));
    calls.push_back(
        {.method = "PATCH", .path = path, .body = dump({{"data", shard.changes}}), .content_type = kube::merge_patch});
  }
  shard.changes.clear();
  shard.exists = !goes;
  for (kube::Call& call : calls) {
    call.secret = true;
    call.permitted = permitted_;
    call.accept = kube::only_metadata;
    if (const auto written = co_await worker_.call(std::move(call), stop); !written) co_return fail(written.error());
  }
  co_return Result<>();
}

}  // namespace hubtether::state
