#include "hubtether/core/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

// `put_in_place` is given a finished temporary file, and answers as rename() does.
Result<> write_whole(const std::string& path, std::string_view content, int (*put_in_place)(const char*, const char*)) {
  std::error_code reported_below;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_below);
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.get() >= 0 && write(file.get(), content.data(), content.size()) == std::ssize(content) &&
      fdatasync(file.get()) == 0 && put_in_place(temporary.c_str(), path.c_str()) == 0) {
    return {};
  }
  const std::string why = system_error_text();
  if (file.get() >= 0) unlink(temporary.c_str());
  return fail(fmt::format("cannot write {}: {}", path, why));
}

}  // namespace

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string system_error_text() { return std::generic_category().message(errno); }

FileStamp stamp_of(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return {};
  return {static_cast<std::int64_t>(info.st_dev), static_cast<std::int64_t>(info.st_ino), info.st_size,
          info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const auto cannot = [&](const std::string& why) { return fail(fmt::format("cannot read {}: {}", path, why)); };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (file.get() < 0 || fstat(file.get(), &info) != 0) return cannot(system_error_text());
  if (!S_ISREG(info.st_mode)) return cannot("not a regular file");
  std::string content;
  std::array<char, 8192> buffer{};
  while (content.size() <= limit) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count < 0) return cannot(system_error_text());
    if (count == 0)
      return decode_text(std::move(content)).map_error([&](const Error& why) { return cannot(why.message).value(); });
    content.append(buffer.data(), count);
  }
  return cannot(fmt::format("larger than the limit of {} MiB", limit >> 20U));
}

Result<> replace_file(const std::string& path, std::string_view content) { return write_whole(path, content, rename); }

Result<> create_file(const std::string& path, std::string_view content) {
  return write_whole(path, content, [](const char* temporary, const char* wanted) {
    return link(temporary, wanted) == 0 || errno == EEXIST ? unlink(temporary) : -1;
  });
}

Result<> make_private_folder(const std::string& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error))
    std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
  if (!error && access(path.c_str(), W_OK | X_OK) == 0) return {};
  return fail(fmt::format("cannot write in {}: {}", path, error ? error.message() : system_error_text()));
}

std::string beside(const std::string& file, const std::string& path) {
  if (path.empty()) return path;
  // Not normalised: ".." behind a symlinked folder must be left to the kernel.
  return (std::filesystem::absolute(file).parent_path() / path).string();
}

}  // namespace hubtether
