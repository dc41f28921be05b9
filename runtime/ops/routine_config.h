// A call of a routine as a backend sees it: the options, with the type and the
// extents of the operands. nvcc compiles this too, so it depends on nothing.
//
// A backend sees no call whose outputs are empty.

#ifndef SLUICE_RUNTIME_OPS_ROUTINE_CONFIG_H_
#define SLUICE_RUNTIME_OPS_ROUTINE_CONFIG_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/routine.h"

namespace sluice::internal {

// Operands: the keys, the chosen keys, their positions, and the sort's scratch.
struct TopKConfig {
  ArrayOpConfig sort;  // Of the whole rows, with no values.
  int64_t count = 0;
};

// Transforms the middle axis of [outer, length, inner]. Operands: the input,
// the output and the scratch.
struct FftConfig {
  using Kind = routine::Fft::Kind;

  static constexpr int64_t kMaxLength = int64_t{1} << 29;
  // A length with a larger prime factor is done by Bluestein's method, as a
  // convolution of a longer length that has only small ones.
  static constexpr int kLargestFactor = 61;

  // The length at which the work is done: `n` itself, or else the least product
  // of twos, threes and fives that holds the convolution.
  static constexpr int64_t WorkingLength(int64_t n) {
    int64_t rest = n;
    for (int factor = 2; factor <= kLargestFactor; ++factor) {
      while (rest > 1 && rest % factor == 0) rest /= factor;
    }
    if (rest <= 1) return n;
    int64_t best = 4 * n;
    for (int64_t fives = 1; fives < best; fives *= 5) {
      for (int64_t odd = fives; odd < best; odd *= 3) {
        int64_t candidate = odd;
        while (candidate < 2 * n - 1) candidate *= 2;
        best = std::min(best, candidate);
      }
    }
    return best;
  }

  Kind kind = Kind::kForward;
  bool is_double = false;
  int64_t outer = 0;
  int64_t length = 0;
  int64_t inner = 0;

  constexpr int64_t lines() const { return outer * inner; }
  constexpr bool is_inverse() const {
    return kind == Kind::kInverse || kind == Kind::kToReal;
  }
  constexpr int64_t input_length() const {
    return kind == Kind::kToReal ? length / 2 + 1 : length;
  }
  constexpr int64_t output_length() const {
    return kind == Kind::kFromReal ? length / 2 + 1 : length;
  }

  // Two complex copies of each line, three more lines for tables, and room to
  // align them. Saved programs hold this much, so it can never grow.
  constexpr size_t scratch_bytes() const {
    return (2 * lines() + 3) * WorkingLength(length) * (is_double ? 16 : 8) +
           256;
  }
};

// The four types that the factorisations take.
enum class Field : uint8_t { kF32, kF64, kC64, kC128 };

// Operands: a, b and x, of which the last two are `rows` by `columns`.
struct TriangularSolveConfig {
  routine::TriangularSolve options;
  Field field = Field::kF32;
  int64_t batch = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  // The side of a, and how many systems share it.
  constexpr int64_t side() const { return options.left_side ? rows : columns; }
  constexpr int64_t systems() const {
    return options.left_side ? columns : rows;
  }
};

// Operands: the matrices, and their factors.
struct CholeskyConfig {
  Field field = Field::kF32;
  int64_t batch = 0;
  int64_t side = 0;
};

// Operands: a, which is m by k, then b and the product. k may be 0.
struct IntegerProductConfig {
  bool transpose_b = false;
  int64_t batch = 0;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
};

struct RoutineConfig {
  using Problem = std::variant<TopKConfig, FftConfig, TriangularSolveConfig,
                               CholeskyConfig, IntegerProductConfig>;

  const char* name = "";  // Such as "fft".
  Problem problem;

  // The operands are the inputs, then the outputs, and last the scratch, which
  // may be empty and has any alignment. Nothing that is written overlaps
  // another operand.
  std::vector<int64_t> operand_bytes;
  size_t input_count = 0;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_ROUTINE_CONFIG_H_
