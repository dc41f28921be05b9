// What an instruction that touches only registers takes, and how it is run.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_FORM_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_FORM_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx {

inline constexpr int kWarpSize = 32;

// A set of a warp's lanes, with lane 0 in the lowest bit.
using Lanes = uint32_t;
inline constexpr Lanes kAllLanes = ~Lanes{0};

// One warp's view of one instruction.
//
// A register is aligned to 64 bytes, and holds a value for every lane:
// - a predicate is one Lanes;
// - a 64-bit register is 32 values of 64 bits;
// - any other is 32 values of 32 bits. A narrower value is in the low bits, and
//   a reader ignores the rest. A writer extends it as its type's sign says.
//
// Constants are in registers too. A result may be the same register as a
// source. Inactive lanes hold arbitrary bits, and their results must be kept.
struct Operands {
  template <typename T>
  T* At(int operand) const {
    return reinterpret_cast<T*>(registers + offsets[operand]);
  }

  std::byte* registers;
  const uint32_t* offsets;  // One for each of Form::operands.
  uint32_t flags;           // Form::flags.
  Lanes active;             // Never empty.
  uint64_t seed;            // The launch's.
};

using Compute = void (*)(const Operands& operands);

struct Form {
  struct Operand {
    enum class Role : uint8_t {
      kResult,
      kSource,
      // The carry flag, a predicate that the text does not name. It comes last.
      kCarry,
    };

    Type type;
    Role role;
    // The register may be wider than the type, as `cvt` allows. The decoder
    // converts to and from a 64-bit one, so `compute` sees only `type`.
    bool may_be_wider = false;
  };

  // In the order of the text, with one for each element of a vector `{a, b}`
  // and of a pair `p|q`. The decoder deals with `!p` and with the sink `_`.
  std::vector<Operand> operands;

  Compute compute = nullptr;
  uint32_t flags = 0;  // Whatever `compute` wants to know of the modifiers.

  // All 32 lanes must run it together, as for `mma`.
  bool needs_whole_warp = false;

  // The oldest .target, such as 80, and .version, such as 70, that allow it.
  int least_target = 0;
  int least_version = 0;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_FORM_H_
