// Corrects the x86-64 assembly that CUDA source becomes on the host. Neither
// function finds anything in another processor's.

#ifndef SLUICE_KERNELS_EMULATOR_ASSEMBLY_H_
#define SLUICE_KERNELS_EMULATOR_ASSEMBLY_H_

#include <string>
#include <string_view>

namespace sluice::code {

// An integer division never faults on a GPU, but ends the process on x86-64 if
// the divisor is zero or the quotient overflows. This puts tests before each,
// so that x / 0 has all bits set, x % 0 is x, x / -1 wraps and x % -1 is 0.
//
// Source could not be rewritten so, since only its compiler knows which of its
// divisions are of integers.
std::string GuardDivisions(std::string_view assembly);

// Whether an instruction rounds a real to a whole one, towards zero.
bool TruncatesReals(std::string_view assembly);

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_ASSEMBLY_H_
