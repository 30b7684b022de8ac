#include "hubtether/apply/lineage.h"

#include <bit>
#include <unordered_set>

#include "hubtether/core/text.h"

namespace hubtether::apply {

constexpr std::size_t id_size = ContentId().size();

ContentId content_id(const Digest& digest) {
  ContentId id{};
  if (digest == Digest{}) return id;
  base64_encode(std::string(digest.bytes.begin(), digest.bytes.begin() + content_id_bytes)).copy(id.data(), id_size);
  return id;
}

Lineage::Lineage(std::string_view text) {
  const auto is_base64_digit = [](unsigned char each) { return std::isalnum(each) != 0 || each == '+' || each == '/'; };
  if (text.size() % id_size != 0 || !std::ranges::all_of(text, is_base64_digit)) return;
  ids_.resize(text.size() / id_size);
  for (std::size_t i = 0; i < ids_.size(); ++i) text.copy(ids_[i].data(), id_size, i * id_size);
}

std::string Lineage::text() const {
  std::string text;
  for (const ContentId& id : ids_) text.append(id.data(), id_size);
  return text;
}

void Lineage::append(const ContentId& id) {
  if (id != no_content) ids_.push_back(id);
}

void Lineage::add(const ContentId& id) {
  remove(id);
  append(id);
}

void Lineage::add(const Lineage& later) {
  remove(later);
  ids_.insert(ids_.end(), later.ids_.begin(), later.ids_.end());
}

void Lineage::remove(const Lineage& others) {
  std::unordered_set<std::uint64_t> words;
  for (const ContentId& id : others.ids_) words.insert(std::bit_cast<std::uint64_t>(id));
  std::erase_if(ids_, [&](const ContentId& id) { return words.contains(std::bit_cast<std::uint64_t>(id)); });
}

void Lineage::add(const Content& content) {
  add(content.id);
  add(content.essence);
}

void Lineage::drop_passed(std::span<const ContentId> standbys, const ContentId& current, std::size_t recent) {
  auto first_kept = ids_.end() - static_cast<std::ptrdiff_t>(std::min(recent, ids_.size()));
  for (const ContentId& standby : standbys) {
    const auto found = std::ranges::find(ids_, standby);
    if (found == ids_.end() && (standby != current || standby == no_content)) return;
    first_kept = std::min(first_kept, found);
  }
  ids_.erase(ids_.begin(), first_kept);
}

void Lineage::shorten(std::size_t most, std::span<const ContentId> standbys) {
  if (ids_.size() <= most) return;
  std::size_t excess = ids_.size() - most;
  std::vector<ContentId> kept;
  for (const ContentId& id : ids_) {
    const bool stays = excess == 0 || kept.size() < most / 4 || std::ranges::count(standbys, id) > 0;
    if (stays) kept.push_back(id);
    if (!stays) --excess;
  }
  ids_ = std::move(kept);
}

}  // namespace hubtether::apply
