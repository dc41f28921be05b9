// A sort, a reduction or a scan. nvcc compiles this too, so it depends on
// nothing.

#ifndef SLUICE_RUNTIME_OPS_ARRAY_OP_CONFIG_H_
#define SLUICE_RUNTIME_OPS_ARRAY_OP_CONFIG_H_

#include <cstddef>
#include <cstdint>

namespace sluice::internal {

// What the libraries need to know of an element type.
struct NumberFormat {
  enum class Kind : uint8_t { kPred, kUnsigned, kSigned, kFloat, kBfloat };

  Kind kind = Kind::kFloat;
  int width = 4;  // In bytes.
};

// In the order of ReductionProto.
enum class Combiner : uint8_t { kSum, kProduct, kMinimum, kMaximum };

// A backend sees only outputs that are not empty, and arrays of at most
// kMaxElements.
struct ArrayOpConfig {
  enum class Kind : uint8_t { kSort, kReduce, kScan };

  static constexpr int64_t kMaxElements = INT32_MAX;

  Kind kind = Kind::kSort;
  NumberFormat format;

  // The input is `rows` by `length`. With offsets, it is `length` elements, of
  // which there are `rows` segments.
  int64_t rows = 0;
  int64_t length = 0;

  Combiner combiner = Combiner::kSum;
  bool descending = false;
  bool exclusive = false;
  bool only_for_gpu = false;  // The CPU gives zeros for such a sort.
  int value_width = 0;        // The bytes that move with each key, if any.
  int offset_width = 0;       // 4 or 8 if there are offsets, which are signed.

  constexpr int64_t input_count() const {
    return offset_width > 0 ? length : rows * length;
  }
  constexpr int64_t output_count() const {
    return kind == Kind::kReduce ? rows : input_count();
  }

  // The bytes of the numbers that a sort orders in place of the keys.
  constexpr int code_width() const {
    return rows == 1 && format.width <= 4 ? 4 : 8;
  }

  // Enough for every backend and device, at any alignment. Saved programs hold
  // this much, so it can never grow. docs/libraries.md derives it.
  constexpr size_t scratch_bytes() const {
    constexpr size_t kKiB = 1024;
    const auto n = static_cast<size_t>(input_count());
    if (output_count() == 0) return 0;
    if (kind == Kind::kSort) return (2 * code_width() + 10) * n + 64 * kKiB;
    if (kind == Kind::kScan) return n / 4 + 16 * kKiB;
    return rows == 1 && offset_width == 0 && n > 256 ? 512 * kKiB : kKiB;
  }
};

// No output overlaps another operand. Those that do not apply are null.
struct ArrayOperands {
  // From the operands of a StreamOperation, which are in this order.
  static constexpr ArrayOperands From(void* const* list) {
    return {list[0], list[1], list[2], list[3], list[4]};
  }

  const void* input = nullptr;
  void* output = nullptr;
  void* scratch = nullptr;
  const void* second_input = nullptr;  // The values, or the offsets.
  void* second_output = nullptr;       // The sorted values.
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_ARRAY_OP_CONFIG_H_
