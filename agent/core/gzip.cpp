#include "hubtether/core/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

namespace hubtether {

constexpr int gzip_wrapper = 16;

std::string gzip(std::string_view plain, GzipFor aim) {
  const int level = aim == GzipFor::speed ? Z_BEST_SPEED : Z_BEST_COMPRESSION;
  // zlib clears its tables first, and the full-sized ones take longer than a short text does.
  const int window_bits = std::clamp(static_cast<int>(std::bit_width(plain.size())), 9, MAX_WBITS);
  const int memory_level = window_bits - 7;
  z_stream stream{};
  if (deflateInit2(&stream, level, Z_DEFLATED, window_bits + gzip_wrapper, memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_streamp)> closer(&stream, deflateEnd);
  std::string compressed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(plain.data()));  // it is only read
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = static_cast<uInt>(compressed.size());
  deflate(&stream, Z_FINISH);
  compressed.resize(stream.total_out);
  return compressed;
}

Gunzipper::Gunzipper() : stream_(std::make_unique<z_stream>()) {
  if (inflateInit2(stream_.get(), MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
}

Gunzipper::~Gunzipper() { inflateEnd(stream_.get()); }

Result<> Gunzipper::feed(std::string_view compressed, const std::function<Result<>(std::string_view)>& take) {
  z_stream& stream = *stream_;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data()));  // it is only read
  stream.avail_in = static_cast<uInt>(compressed.size());
  std::array<char, std::size_t{16} << 10> piece{};
  while (stream.avail_in > 0 || (stream.avail_out == 0 && !finished_)) {
    if (finished_) inflateReset(&stream);  // gzip files may be joined
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      return fail("it is not gzip data, or is damaged");
    finished_ = status == Z_STREAM_END;
    if (auto taken = take({piece.data(), piece.size() - stream.avail_out}); !taken) return taken;
  }
  return {};
}

Result<std::string> gunzip(std::string_view compressed, std::size_t limit) {
  Gunzipper gunzipper;
  std::string plain;
  const Result<> fed = gunzipper.feed(compressed, [&](std::string_view piece) {
    plain += piece;
    return plain.size() > limit ? fail("too large") : Result<>();
  });
  if (plain.size() > limit || (fed && gunzipper.finished())) return plain;
  return fed ? fail("the gzip data is cut short") : fail(fed.error());
}

}  // namespace hubtether
