#include "hubtether/engine/packed_object.h"

#include <map>

#include "hubtether/core/digest.h"
#include "hubtether/core/gzip.h"

namespace hubtether::engine {
namespace {

constexpr std::size_t gzipped_from = 512;  // bytes
constexpr std::array of_one_hub{"uid", "resourceVersion", "generation"};

std::string packed(const std::string& plain) {
  std::string bytes = plain.size() < gzipped_from ? plain : gzip(plain);
  bytes.shrink_to_fit();
  return bytes;
}

// Unlike a merge patch, it keeps nulls.
void put_back(Json& object, Json fields) {
  for (auto& [name, value] : fields.get_ref<Json::object_t&>()) {
    if (value.is_object() && object.contains(name)) {
      put_back(object[name], std::move(value));
    } else {
      object[name] = std::move(value);
    }
  }
}

}  // namespace

struct PackedObject::Text : std::enable_shared_from_this<Text> {
  static std::map<Digest, Text*>& all() {
    thread_local std::map<Digest, Text*> texts;
    return texts;
  }

  static std::shared_ptr<const Text> of(const std::string& plain) {
    const Digest digest = Digest::of(plain);
    const auto known = all().find(digest);
    return known != all().end() ? known->second->shared_from_this() : std::make_shared<Text>(digest, plain);
  }

  Text(Digest of_plain, const std::string& plain) : digest(of_plain), size(plain.size()), bytes(packed(plain)) {
    all().emplace(digest, this);
  }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;
  ~Text() { all().erase(digest); }

  const Digest digest;
  const std::size_t size;
  const std::string bytes;
};

PackedObject::PackedObject(Json object, const std::vector<std::string>& summary) {
  Json own = {{"metadata", Json::object()}};
  object["metadata"].erase("creationTimestamp");
  for (const char* field : of_one_hub) {
    if (auto taken = object["metadata"].get_ref<Json::object_t&>().extract(field))
      own["metadata"][field] = std::move(taken.mapped());
  }
  for (const std::string& field : summary) {
    const Json::json_pointer pointer(field);
    if (!object.contains(pointer)) continue;
    own[pointer] = std::move(object[pointer]);
    object[pointer.parent_pointer()].erase(pointer.back());
  }
  own_ = dump(own);
  own_.shrink_to_fit();
  shared_ = Text::of(dump(object));
  for (const char* field : of_one_hub) own["metadata"].erase(field);
  copy_hash_ = std::hash<Json>()(own) ^ shared_->digest.first_word();
}

std::size_t PackedObject::size() const { return own_.size() + shared_->size; }

std::size_t PackedObject::hash() const { return std::hash<std::string>()(own_) ^ shared_->digest.first_word(); }

Json PackedObject::unpack() const {
  const std::string& bytes = shared_->bytes;
  Json object = bytes.starts_with('{') ? reparse(bytes) : reparse(gunzip(bytes, SIZE_MAX).value());
  put_back(object, summary());
  return object;
}

}  // namespace hubtether::engine
