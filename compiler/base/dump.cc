#include "sluice/compiler/base/dump.h"

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace sluice::compiler {
namespace {

absl::Status CannotWrite(std::string_view path, std::error_code error) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot write ", path, ": ", error.message()));
}

}  // namespace

std::string FileNameFor(std::string_view program_name) {
  constexpr size_t kLongestName = 100;
  std::string name(program_name.substr(0, kLongestName));
  for (char& letter : name) {
    if (!absl::ascii_isalnum(letter)) letter = '_';
  }
  return name;
}

absl::Status MakeDumpFolder(std::string_view folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return error ? CannotWrite(folder, error) : absl::OkStatus();
}

absl::Status SaveDump(std::string_view folder, std::string_view file_name,
                      std::string_view contents) {
  if (absl::Status made = MakeDumpFolder(folder); !made.ok()) return made;
  const std::string path = absl::StrCat(folder, "/", file_name);
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  if (file) return absl::OkStatus();
  return CannotWrite(path, {errno, std::generic_category()});
}

}  // namespace sluice::compiler
