// Makes a name from a program or a file safe to show.

#ifndef SLUICE_RUNTIME_BASE_PRINTABLE_H_
#define SLUICE_RUNTIME_BASE_PRINTABLE_H_

#include <string>
#include <string_view>

namespace sluice::internal {

// Valid UTF-8 that cannot steer a terminal and that XML accepts: each byte of a
// control character, a non-character or a broken sequence becomes `\xNN`. The
// quoting that a format needs is left to the caller.
std::string Printable(std::string_view name);

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_PRINTABLE_H_
