// Boost.JSON's parser builds nlohmann's values: nlohmann's own was the largest single cost of a first sync.
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>
#include <cmath>
#include <cstdlib>

#include "hubtether/core/json.h"

namespace hubtether {
namespace {

using boost::json::error_code;
using Piece = boost::json::string_view;

// The handler that boost::json::basic_parser calls. A key, string or number may come in several pieces.
class JsonBuilder {
 public:
  static constexpr std::size_t max_object_size = SIZE_MAX, max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX, max_string_size = SIZE_MAX;

  JsonBuilder(Json& root, std::size_t& values_left) : slot_(&root), values_left_(values_left) {}

  bool on_object_begin(error_code& /*error*/) { return open(Json::value_t::object); }
  bool on_array_begin(error_code& /*error*/) { return open(Json::value_t::array); }
  bool on_object_end(std::size_t /*size*/, error_code& /*error*/) { return close(); }
  bool on_array_end(std::size_t /*size*/, error_code& /*error*/) { return close(); }

  bool on_key_part(Piece piece, std::size_t /*size*/, error_code& /*error*/) { return keep(piece); }
  bool on_string_part(Piece piece, std::size_t /*size*/, error_code& /*error*/) { return keep(piece); }
  bool on_number_part(Piece piece, error_code& /*error*/) { return keep(piece); }

  bool on_key(Piece last, std::size_t /*size*/, error_code& /*error*/) {
    slot_ = &open_.back()->get_ref<Json::object_t&>()[whole(last)];
    return true;
  }
  bool on_string(Piece last, std::size_t /*size*/, error_code& /*error*/) { return add(whole(last)); }
  bool on_bool(bool value, error_code& /*error*/) { return add(value); }
  bool on_null(error_code& /*error*/) { return add(nullptr); }
  bool on_uint64(std::uint64_t value, Piece /*last*/, error_code& /*error*/) { return add(value); }
  bool on_int64(std::int64_t value, Piece /*last*/, error_code& /*error*/) {
    return value < 0 ? add(value) : add(static_cast<std::uint64_t>(value));
  }
  // Boost's value can be off in the last digit, and a copy must not differ from its source.
  bool on_double(double /*approximate*/, Piece last, error_code& error) {
    const double value = std::strtod(whole(last).c_str(), nullptr);
    if (std::isfinite(value)) return add(value);
    error = boost::json::error::exponent_overflow;
    return false;
  }

  static bool on_document_begin(error_code& /*error*/) { return true; }
  static bool on_document_end(error_code& /*error*/) { return true; }
  static bool on_comment_part(Piece /*piece*/, error_code& /*error*/) { return true; }
  static bool on_comment(Piece /*piece*/, error_code& /*error*/) { return true; }

 private:
  bool keep(Piece piece) {
    pieces_.append(piece.data(), piece.size());
    return true;
  }

  std::string whole(Piece last) {
    keep(last);
    return std::exchange(pieces_, {});
  }

  bool add(Json value) {
    if (--values_left_ == 0) return false;
    if (!open_.empty() && open_.back()->is_array()) slot_ = &open_.back()->emplace_back();
    *slot_ = std::move(value);
    pieces_.clear();
    return true;
  }

  bool open(Json::value_t type) {
    if (!add(type)) return false;
    open_.push_back(slot_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json* slot_;  // where the last key's value goes
  std::size_t& values_left_;
  std::vector<Json*> open_;
  std::string pieces_;
};

}  // namespace

// Depth is limited because copying, comparing and printing a value all recurse.
Result<Json> parse_json_within(std::string_view text, std::size_t max_depth, std::size_t& values_left) {
  Json root;
  boost::json::parse_options options;
  options.max_depth = max_depth;
  boost::json::basic_parser<JsonBuilder> parser(options, root, values_left);
  error_code error;
  const std::size_t used = parser.write_some(/*more=*/false, text.data(), text.size(), error);
  if (values_left == 0) return fail("too many JSON values");
  if (!error && used == text.size()) return root;
  if (error == boost::json::error::too_deep) {
    return fail("JSON nested deeper than " + std::to_string(max_depth) + " levels");
  }
  if (error == boost::json::error::exponent_overflow) return fail("invalid JSON: a number is out of range");
  return fail("invalid JSON at byte " + std::to_string(used + 1));
}

Result<Json> parse_json(std::string_view text, int max_depth) {
  std::size_t unlimited = SIZE_MAX;
  return parse_json_within(text, max_depth, unlimited);
}

// A rule may have nested one parsed value inside another, which doubles the depth.
Json reparse(std::string_view dumped) { return parse_json(dumped, 2 * max_json_depth).value_or(Json()); }

}  // namespace hubtether
