// The floating-point operations of `atom` and `red`.

#include <cstdint>
#include <string_view>

#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"
#include "sluice/gpu/sim/ptx/arithmetic/floats.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"

namespace sluice::sim::ptx {
namespace arithmetic {
namespace {

template <auto kFunction, uint32_t kFlags>
uint64_t Combined(uint64_t old, uint64_t operand) {
  using Bits = decltype(kFunction({}, 0, 0));
  return kFunction({kFlags}, static_cast<Bits>(old),
                   static_cast<Bits>(operand));
}

template <typename F, uint32_t kFlags>
Combine HalfAtomic(std::string_view operation) {
  constexpr auto kExtreme = kOnHalves<FloatExtreme<F>>;
  if (operation == "add") return Combined<kOnHalves<FloatSum<F>>, kFlags>;
  if (operation == "min") return Combined<kExtreme, kFlags>;
  if (operation == "max") return Combined<kExtreme, kFlags | kTakesGreater>;
  return nullptr;
}

Combine FindAtomic(std::string_view operation, Type type, bool global) {
  if (type == Type::kF16) return HalfAtomic<F16, 0>(operation);
  if (type == Type::kF16x2) return HalfAtomic<F16, kPacked>(operation);
  if (type == Type::kBf16) return HalfAtomic<Bf16, 0>(operation);
  if (type == Type::kBf16x2) return HalfAtomic<Bf16, kPacked>(operation);
  if (operation != "add") return nullptr;
  if (type == Type::kF64) return Combined<FloatSum<F64>, 0>;
  if (type != Type::kF32) return nullptr;
  return global ? Combined<FloatSum<F32>, kFlush> : Combined<FloatSum<F32>, 0>;
}

}  // namespace
}  // namespace arithmetic

Combine FloatAtomic(std::string_view operation, Type type, bool global) {
  return arithmetic::FindAtomic(operation, type, global);
}

}  // namespace sluice::sim::ptx
