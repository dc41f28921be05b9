#ifndef SLUICE_RUNTIME_OPS_GEMM_CONFIG_H_
#define SLUICE_RUNTIME_OPS_GEMM_CONFIG_H_

#include <cstdint>

#include "sluice/runtime/element_type.h"

namespace sluice::internal {

// c = alpha * op(a) * op(b) + beta * c + bias, on a batch of dense row-major
// matrices, where op(a) is m by k and op(b) is k by n. With beta 0, c is not
// read. A backend sees only f16, bf16, f32 and f64, and extents below 2^31, of
// which only k may be 0.
struct GemmConfig {
  // In the order of GemmThunkProto::Precision.
  enum class Precision : uint8_t { kFull, kTf32, kBf16 };

  ElementType type = ElementType::kF32;  // Of the factors.
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;
  int64_t batch = 1;
  bool broadcast_a = false;  // One matrix serves the whole batch.
  bool broadcast_b = false;
  bool has_bias = false;  // n elements of the result's type.
  bool widens = false;    // The factors are f16 or bf16, and the result is f32.
  Precision precision = Precision::kFull;

  ElementType result_type() const { return widens ? ElementType::kF32 : type; }

  // Elements from one stored row to the next.
  int64_t lda() const { return transpose_a ? m : k; }
  int64_t ldb() const { return transpose_b ? k : n; }

  // Elements from one matrix to the next.
  int64_t stride_a() const { return broadcast_a ? 0 : m * k; }
  int64_t stride_b() const { return broadcast_b ? 0 : k * n; }
  int64_t stride_c() const { return m * n; }

  // Elements in all.
  int64_t count_a() const { return m * k + (batch - 1) * stride_a(); }
  int64_t count_b() const { return k * n + (batch - 1) * stride_b(); }
  int64_t count_c() const { return batch * stride_c(); }
};

struct GemmOperands {
  // From the operands of a StreamOperation, which are in this order.
  static GemmOperands From(void* const* list) {
    return {list[0], list[1], list[2], list[3]};
  }

  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
  const void* bias = nullptr;  // Null if there is none.
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_GEMM_CONFIG_H_
