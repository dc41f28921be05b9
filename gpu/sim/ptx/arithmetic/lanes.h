// Turns a function of one lane's values into a Compute for a whole warp.
//
// Such a function takes a Mode and then the sources, and returns the result.
// Its C++ types say how the registers are read, and `bool` is a predicate. It
// must be defined for any bits, as it may be given those of inactive lanes.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_LANES_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_LANES_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "sluice/gpu/sim/ptx/arithmetic/form.h"

// Instrumented loops do not vectorise, so sanitizers get only the portable
// ones. That also keeps those tested on a processor that would never choose
// them.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define SLUICE_PTX_AVX2_LOOPS
#endif

namespace sluice::sim::ptx::arithmetic {

// What all the lanes of an instruction share.
struct Mode {
  bool Has(uint32_t flag) const { return (flags & flag) != 0; }

  // All ones if the flag is set. Masks vectorise where branches may not.
  template <typename T = uint32_t>
  T Mask(uint32_t flag) const {
    return T{0} - T{Has(flag)};
  }

  uint32_t flags = 0;
  uint32_t seed = 0;
};

inline Mode ModeOf(const Operands& operands) {
  return {operands.flags, static_cast<uint32_t>(
                              (operands.seed + 1) * 0x9e3779b97f4a7c15 >> 32)};
}

// A table vectorises on any processor, and a shift by the lane does not.
alignas(64) inline constexpr std::array<Lanes, kWarpSize> kLaneBits = [] {
  std::array<Lanes, kWarpSize> bits = {};
  for (int lane = 0; lane < kWarpSize; ++lane) bits[lane] = Lanes{1} << lane;
  return bits;
}();

// What a register has for each lane when it holds a T.
template <typename T>
using Cell = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
T ReadLane(const std::byte* source, int lane) {
  const auto* const cells = reinterpret_cast<const Cell<T>*>(source);
  if constexpr (std::is_same_v<T, bool>) {
    return (cells[0] & kLaneBits[lane]) != 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(cells[lane]);
  } else {
    return static_cast<T>(cells[lane]);
  }
}

template <typename T>
Cell<T> CellOf(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Cell<T>>(value);
  } else {
    return static_cast<Cell<T>>(value);
  }
}

inline void WritePredicate(const Operands& operands, int operand, Lanes value) {
  Lanes& result = *operands.At<Lanes>(operand);
  result = (result & ~operands.active) | (value & operands.active);
}

template <typename T>
void WriteActive(const Operands& operands, int operand,
                 const T (&values)[kWarpSize]) {
  T* const result = operands.At<T>(operand);
  const Lanes active = operands.active;
  if (active == kAllLanes) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kWarpSize; ++lane) result[lane] = values[lane];
    return;
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const T taken = T{0} - T{(active & kLaneBits[lane]) != 0};
    result[lane] = (values[lane] & taken) | (result[lane] & ~taken);
  }
}

template <auto kFunction>
struct Loops;

template <typename Result, typename... Sources,
          Result (*kFunction)(Mode, Sources...)>
struct Loops<kFunction> {
  using Registers = std::array<const std::byte*, sizeof...(Sources)>;
  using Indices = std::index_sequence_for<Sources...>;

  template <size_t... kIndex>
  static Registers Find(const Operands& operands, int first,
                        std::index_sequence<kIndex...>) {
    return {operands.At<const std::byte>(first + kIndex)...};
  }

  template <size_t... kIndex>
  static Result Apply(Mode mode, const Registers& sources, int lane,
                      std::index_sequence<kIndex...>) {
    return kFunction(mode, ReadLane<Sources>(sources[kIndex], lane)...);
  }

  // The lanes for which the function is true. Its sources start at `first`.
  static Lanes Where(const Operands& operands, int first) {
    const Registers sources = Find(operands, first, Indices());
    const Mode mode = ModeOf(operands);
    Lanes lanes = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      lanes |= kLaneBits[lane] &
               (Lanes{0} - Lanes{Apply(mode, sources, lane, Indices())});
    }
    return lanes;
  }

  static void AllAtOnce(const Operands& operands) {
    if constexpr (std::is_same_v<Result, bool>) {
      WritePredicate(operands, 0, Where(operands, 1));
    } else {
      const Registers sources = Find(operands, 1, Indices());
      const Mode mode = ModeOf(operands);
      Cell<Result> values[kWarpSize];
      for (int lane = 0; lane < kWarpSize; ++lane) {
        values[lane] = CellOf(Apply(mode, sources, lane, Indices()));
      }
      WriteActive(operands, 0, values);
    }
  }

  static void OneByOne(const Operands& operands) {
    const Registers sources = Find(operands, 1, Indices());
    const Mode mode = ModeOf(operands);
    auto* const result = operands.At<Cell<Result>>(0);
    for (Lanes left = operands.active; left != 0; left &= left - 1) {
      const int lane = std::countr_zero(left);
      result[lane] = CellOf(Apply(mode, sources, lane, Indices()));
    }
  }
};

template <Compute kCompute>
[[gnu::flatten]] void ForAnyProcessor(const Operands& operands) {
  kCompute(operands);
}

#ifdef SLUICE_PTX_AVX2_LOOPS
template <Compute kCompute>
[[gnu::flatten,
  gnu::target("avx2,fma")]] void ForAvx2(const Operands& operands) {
  kCompute(operands);
}
#endif

// The computation, compiled for the widest vectors that this processor has.
template <Compute kCompute>
Compute Widest() {
#ifdef SLUICE_PTX_AVX2_LOOPS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return ForAvx2<kCompute>;
  }
#endif
  return ForAnyProcessor<kCompute>;
}

// For a common instruction whose function has no loop and calls no library.
template <auto kFunction>
Compute Vectorised() {
  return Widest<Loops<kFunction>::AllAtOnce>();
}

// For any other. It compiles faster, and skips the inactive lanes.
template <auto kFunction>
Compute Scalar() {
  return Loops<kFunction>::OneByOne;
}

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_LANES_H_
