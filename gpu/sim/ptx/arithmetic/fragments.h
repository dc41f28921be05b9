// Matrix products of fragments that are spread over a warp's registers.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_FRAGMENTS_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_FRAGMENTS_H_

#include <cstdint>

#include "sluice/gpu/sim/ptx/arithmetic/form.h"

namespace sluice::sim::ptx::arithmetic {

// In the order of their names in matrix.cc.
// clang-format off
enum class Element : uint8_t {
  kF16, kBf16, kTf32, kE4m3, kE5m2, kF32, kF64, kU8, kS8, kS32,
};
// clang-format on

// How many of them a register holds.
constexpr int PerRegister(Element element) {
  constexpr int kCounts[] = {2, 2, 1, 4, 4, 1, 1, 4, 4, 1};
  return kCounts[static_cast<int>(element)];
}

// D = A × B + C, where A has `m` rows and `k` columns, and B has 8 columns. It
// travels as the instruction's flags. The operands are D, A, B and C.
struct MatrixProduct {
  Element dtype() const { return static_cast<Element>(d); }
  Element atype() const { return static_cast<Element>(a); }
  Element btype() const { return static_cast<Element>(b); }
  Element ctype() const { return static_cast<Element>(c); }

  // Whether the warp works out four products, with eight lanes for each.
  bool in_quarters() const { return atype() == Element::kF16 && m == 8; }

  // The registers that each lane has for a matrix with so many elements.
  int Registers(int elements, Element type) const {
    return elements / (in_quarters() ? 8 : kWarpSize) / PerRegister(type);
  }
  int d_registers() const { return Registers(m * 8, dtype()); }
  int a_registers() const { return Registers(m * k, atype()); }
  int b_registers() const { return Registers(k * 8, btype()); }
  int c_registers() const { return Registers(m * 8, ctype()); }

  uint32_t rounding : 2;  // Where kRoundingBits are.
  uint32_t d : 4, a : 4, b : 4, c : 4;
  uint32_t m : 5, k : 6;
  uint32_t saturates : 1;
  uint32_t a_by_columns : 1, b_by_rows : 1;  // Only in quarters.
};

Compute ComputeFor(MatrixProduct product);

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_FRAGMENTS_H_
