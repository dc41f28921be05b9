#include "sluice/gpu/sim/ptx/arithmetic/fragments.h"

#include <bit>
#include <cmath>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/gpu/sim/ptx/arithmetic/rounding.h"
#include "sluice/runtime/numerics/narrow_float.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

// A lane's elements of one matrix, as the manual numbers them, for every lane.
template <typename T>
using Fragment = T[16][kWarpSize];

template <typename T>
void ReadFragment(const Operands& operands, int first, int registers,
                  Element type, Fragment<T>& fragment) {
  const int count = PerRegister(type);
  for (int i = 0; i < registers * count; ++i) {
    const auto* const cells = operands.At<
        std::conditional_t<std::is_same_v<T, double>, uint64_t, uint32_t>>(
        first + i / count);
    const int shift = i % count * (32 / count);
    const auto read = [&](auto widen) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        fragment[i][lane] = widen(cells[lane] >> shift);
      }
    };
    if constexpr (std::is_same_v<T, double>) {
      read([](uint64_t x) { return F64::Widen(x); });
    } else if constexpr (std::is_integral_v<T>) {
      read([&](uint32_t x) -> T {
        if (type == Element::kS32) return static_cast<int32_t>(x);
        return type == Element::kS8 ? T{static_cast<int8_t>(x)} : T{x & 0xff};
      });
    } else if (type == Element::kF16) {
      read([](uint32_t x) { return F16::Widen(x); });
    } else if (type == Element::kBf16) {
      read([](uint32_t x) { return Bf16::Widen(x); });
    } else if (type == Element::kE4m3) {
      read(
          [](uint8_t x) { return internal::numerics::Float8E4M3Fn::Widen(x); });
    } else if (type == Element::kE5m2) {
      read([](uint8_t x) { return internal::numerics::Float8E5M2::Widen(x); });
    } else {
      const uint32_t kept = type == Element::kTf32 ? 0xffffe000 : 0xffffffff;
      read([&](uint32_t x) { return F32::Widen(x & kept); });
    }
  }
}

template <typename T>
void WriteFragment(const Operands& operands, MatrixProduct product,
                   const Fragment<T>& d) {
  for (int i = 0; i < product.d_registers(); ++i) {
    if constexpr (std::is_same_v<T, double>) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        operands.At<double>(i)[lane] = d[i][lane];
      }
      continue;
    }
    uint32_t* const result = operands.At<uint32_t>(i);
    const bool halves = product.dtype() == Element::kF16;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      if constexpr (std::is_integral_v<T>) {
        result[lane] = static_cast<uint32_t>(
            product.saturates ? ClampToInt32(d[i][lane]) : d[i][lane]);
      } else if constexpr (std::is_same_v<T, float>) {
        result[lane] = halves ? ResultOf<F16>({}, d[2 * i][lane]) |
                                    ResultOf<F16>({}, d[2 * i + 1][lane]) << 16
                              : ResultOf<F32>({}, d[i][lane]);
      }
    }
  }
}

// Reads the sources, lets `multiply` add A × B to C, and writes that as D.
template <typename T, typename Multiply>
void WithFragments(const Operands& operands, Multiply multiply) {
  const auto product = std::bit_cast<MatrixProduct>(operands.flags);
  Fragment<T> a, b, c;
  int next = product.d_registers();
  ReadFragment(operands, next, product.a_registers(), product.atype(), a);
  next += product.a_registers();
  ReadFragment(operands, next, product.b_registers(), product.btype(), b);
  next += product.b_registers();
  ReadFragment(operands, next, product.c_registers(), product.ctype(), c);
  multiply(product, a, b, c);
  WriteFragment(operands, product, c);
}

// Lanes work in groups of four. Group g has rows g and g + 8 of A, C and D, and
// column g of B. Its lanes take turns along them, a register at a time for A
// and B, and two elements at a time for C and D.
template <typename T>
void MultiplyFragments(const Operands& operands) {
  WithFragments<T>(operands, [&](MatrixProduct product, const Fragment<T>& a,
                                 const Fragment<T>& b, Fragment<T>& c) {
    const int run = PerRegister(product.atype());
    const int run_bits = std::countr_zero(static_cast<unsigned>(run));
    const int halves = product.m / 8;
    const int depth = product.k;
    T sums[2][8][8] = {};
    for (int i = 0; i < 2 * halves; ++i) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        sums[i / 2][lane / 4][lane % 4 * 2 + i % 2] = c[i][lane];
      }
    }
    // The manual leaves the order of a sum open, unless it is of doubles.
    const bool backwards = std::is_same_v<T, float> && (operands.seed & 1) != 0;
    for (int step = 0; step < depth; ++step) {
      const int k = backwards ? depth - 1 - step : step;
      const int within = k & (run - 1);
      const int member = (k >> run_bits) % 4;
      const int round = (k >> run_bits) / 4;
      T row[8];
      for (int n = 0; n < 8; ++n) {
        row[n] = b[round * run + within][4 * n + member];
      }
      for (int half = 0; half < halves; ++half) {
        const T* const column = a[(round * halves + half) * run + within];
        for (int group = 0; group < 8; ++group) {
          const T factor = column[4 * group + member];
          T* const sum = sums[half][group];
          for (int n = 0; n < 8; ++n) {
            if constexpr (std::is_same_v<T, double>) {
              sum[n] = std::fma(factor, row[n], sum[n]);
            } else {
              sum[n] += factor * row[n];
            }
          }
        }
      }
    }
    for (int i = 0; i < 2 * halves; ++i) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        c[i][lane] = sums[i / 2][lane / 4][lane % 4 * 2 + i % 2];
      }
    }
  });
}

void MultiplyDoubles(const Operands& operands) {
  RunRounded(Widest<MultiplyFragments<double>>(), operands);
}

// Product q belongs to the four lanes from 4q, which have the first four rows
// of A, C and D and columns of B, and to the four from 4q + 16, which have the
// rest.
void MultiplyInQuarters(const Operands& operands) {
  WithFragments<float>(operands, [](MatrixProduct product,
                                    const Fragment<float>& a,
                                    const Fragment<float>& b,
                                    Fragment<float>& c) {
    for (int base = 0; base < 16; base += 4) {
      // Where an element of a row of A or a column of B is.
      const auto factor = [&](const Fragment<float>& from, bool across,
                              int line, int k) {
        const int lanes = base + line / 4 * 16;
        return across ? from[line % 4][lanes + k] : from[k][lanes + line % 4];
      };
      const auto sum = [&](Element type, int row, int column) -> float& {
        const int lanes = base + row / 4 * 16;
        if (type == Element::kF16) return c[column][lanes + row % 4];
        return c[(column & 5) | (row & 2)][lanes + (row & 1) + (column & 2)];
      };
      float d[64];
      for (int i = 0; i < 64; ++i) {
        d[i] = sum(product.ctype(), i / 8, i % 8);
        for (int k = 0; k < 4; ++k) {
          d[i] += factor(a, product.a_by_columns, i / 8, k) *
                  factor(b, product.b_by_rows, i % 8, k);
        }
      }
      for (int i = 0; i < 64; ++i) sum(product.dtype(), i / 8, i % 8) = d[i];
    }
  });
}

}  // namespace

Compute ComputeFor(MatrixProduct product) {
  if (product.in_quarters()) return MultiplyInQuarters;
  if (product.dtype() == Element::kF64) return MultiplyDoubles;
  if (product.dtype() == Element::kS32) return MultiplyFragments<int64_t>;
  return Widest<MultiplyFragments<float>>();
}

}  // namespace sluice::sim::ptx::arithmetic
