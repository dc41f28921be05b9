// Puts loops around a body for the host.
//
// The innermost loop is taken a tile at a time, in loops that the C++ compiler
// vectorises. A result's passes follow one another, so the later ones find its
// elements in the cache, and reuse costly values that the earlier ones kept.

#ifndef SLUICE_COMPILER_CODEGEN_HOST_SCHEDULE_H_
#define SLUICE_COMPILER_CODEGEN_HOST_SCHEDULE_H_

#include <cstdint>
#include <string>

#include "sluice/compiler/codegen/body.h"

namespace sluice::compiler {

// The work is shared out among `blocks`, and the statements run those from the
// variable `begin` up to `end`.
std::string HostSchedule(const Body& body, int64_t blocks);

// Loops in which one thread of a GPU does all the work, and needs no arrays.
std::string OneThreadSchedule(const Body& body);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_HOST_SCHEDULE_H_
