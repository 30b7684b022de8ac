#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "hubtether/core/result.h"

namespace hubtether {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(other.release()) {}
  ~Descriptor();

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
};

// Changes whenever the file does, or the symlink that leads to it. All zero for a missing file.
using FileStamp = std::array<std::int64_t, 5>;
FileStamp stamp_of(const std::string& path);

inline constexpr std::size_t max_file_size = std::size_t{1} << 20;

// Its text, as decode_text() gives it. Regular files only: a pipe could block the event loop.
Result<std::string> read_file(const std::string& path, std::size_t limit = max_file_size);

// Readers see the old content or the new, whole. The mode is 0600.
Result<> replace_file(const std::string& path, std::string_view content);

// The same, but a file that is there already stays as it is.
Result<> create_file(const std::string& path, std::string_view content);

// Creates it with mode 0700 unless it exists, and fails unless this process can write in it.
Result<> make_private_folder(const std::string& path);

// `path` as seen from the folder of the file that mentions it.
std::string beside(const std::string& file, const std::string& path);

// The text of errno.
std::string system_error_text();

}  // namespace hubtether
