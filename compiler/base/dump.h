// Writes the files of a dump folder.

#ifndef SLUICE_COMPILER_BASE_DUMP_H_
#define SLUICE_COMPILER_BASE_DUMP_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace sluice::compiler {

// Shortens a program's name, and keeps only letters, digits and underscores.
std::string FileNameFor(std::string_view program_name);

// Both make the folder if it is missing. A failure is InvalidArgument, and says
// "cannot write" and the path.
absl::Status MakeDumpFolder(std::string_view folder);
absl::Status SaveDump(std::string_view folder, std::string_view file_name,
                      std::string_view contents);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_BASE_DUMP_H_
