// Server-side apply refuses some manifests that kubectl's create or client-side apply would get through. This works out
// from the server's own answer what to send instead. Pure.
#pragma once

#include <vector>

#include "hubtether/core/field_path.h"

namespace hubtether::apply {

// The Status with which a server refused an apply.
class Refusal {
 public:
  explicit Refusal(Json status) : status_(std::move(status)) {}

  // The body has unknown fields or repeated keys, or is of the wrong shape.
  bool is_of_schema() const;
  // The same of the stored object, in some API version.
  bool is_of_stored_schema() const;
  // The fields that failed validation, as the server spells them.
  std::vector<std::string> fields() const;
  bool names_duplicate() const;
  // many refusals of that kind use other words
  bool says_immutable() const { return text_at(status_, "message").find("immutable") != std::string::npos; }

  // Drops the nulls that were refused. False if there were none.
  bool drop_nulls(Json& body) const;

  struct Repeating {
    FieldPath path;
    Json list;                  // as it was
    bool is_redundant = false;  // the list means the same without its repeats
  };
  // In the lists that were refused for a repeated key, keeps only the last item of each key.
  std::vector<Repeating> drop_repeats(Json& body) const;

  // A merge can be invalid though both sides are valid: a default stays that the new value forbids, a map that loses
  // its last key turns into null, an edited item and the wanted one clash. This is a JSON patch that puts the wanted
  // value in each such place. It is empty unless there is one for every refused field.
  Json replacements(const Json& wanted, const Json& live) const;

 private:
  Json status_;
};

// Drops the fields that a server's warnings call unknown, and returns their names.
std::vector<std::string> drop_unknown_fields(Json& body, const std::vector<std::string>& warnings);

// Whether an apply has stored null where `sent` has an empty map.
bool has_nulled_map(const Json& stored, const Json& sent);

}  // namespace hubtether::apply
