#include "sluice/kernels/code/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::code {
namespace {

absl::Status Failure(std::string_view verb, std::string_view path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", path));
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

absl::StatusOr<std::string> ReadFile(const std::string& path, int folder) {
  // Opening a pipe would otherwise wait for a writer.
  const Descriptor file(
      openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file.is_open() || fstat(file.get(), &facts) != 0) {
    return Failure("open", path);
  }
  if (!S_ISREG(facts.st_mode)) {
    return internal::InvalidArgument(path, " is not a regular file");
  }
  std::string bytes(facts.st_size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(file.get(), &bytes[done], bytes.size() - done);
    if (count < 0 && errno != EINTR) return Failure("read", path);
    if (count == 0) bytes.resize(done);
    if (count > 0) done += count;
  }
  return bytes;
}

absl::Status WriteNewFile(const std::string& path, std::string_view bytes,
                          int folder) {
  const Descriptor file(openat(folder, path.c_str(),
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.is_open()) return Failure("create", path);
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return Failure("write", path);
    if (count > 0) bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<ScratchFolder> ScratchFolder::Create() {
  std::string parent = Environment("TMPDIR");
  if (parent.empty()) parent = "/tmp";
  std::string path = parent + "/sluice-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    return Failure("make a folder in the TMPDIR", parent);
  }
  return ScratchFolder(path);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::PathOf(std::string_view name) const {
  return absl::StrCat(path_, "/", name);
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace sluice::code
