// What the integer instructions share.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_INTEGERS_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_INTEGERS_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx::arithmetic {

template <typename T>
inline constexpr uint32_t kWidth = 8 * sizeof(T);

// The value in a type whose arithmetic wraps around. C++ would promote a
// uint16_t to an `int`, whose overflow is undefined.
template <typename T>
Cell<T> Wrapping(T value) {
  return static_cast<Cell<T>>(value);
}

// The integer of twice the width.
template <typename T>
using Doubled = std::conditional_t<
    sizeof(T) == 8,
    std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
    std::conditional_t<
        sizeof(T) == 4,
        std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
        std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>>;

template <typename T>
T HighProduct(T a, T b) {
  return static_cast<T>(Doubled<T>{a} * b >> kWidth<T>);
}

inline int32_t ClampToInt32(int64_t value) {
  return static_cast<int32_t>(
      std::clamp<int64_t>(value, std::numeric_limits<int32_t>::min(),
                          std::numeric_limits<int32_t>::max()));
}

inline Type TakeIntegerType(Draft& draft) {
  using enum Type;
  return draft.TakeType({kU16, kU32, kU64, kS16, kS32, kS64});
}

// Calls `choose` with a zero of the C++ integer for a type of 16 to 64 bits.
// Any type that is not a signed integer counts as unsigned.
template <typename Choose>
Compute ForInteger(Type type, Choose choose) {
  const bool is_signed = KindOf(type) == TypeKind::kSigned;
  switch (BytesOf(type)) {
    case 2:
      return is_signed ? choose(int16_t{}) : choose(uint16_t{});
    case 8:
      return is_signed ? choose(int64_t{}) : choose(uint64_t{});
    default:
      return is_signed ? choose(int32_t{}) : choose(uint32_t{});
  }
}

// The same where the sign matters only to how a narrow result is extended, so
// that fewer loops are compiled.
template <typename Choose>
Compute ForWidth(Type type, Choose choose) {
  switch (BytesOf(type)) {
    case 2:
      return type == Type::kS16 ? choose(int16_t{}) : choose(uint16_t{});
    case 8:
      return choose(uint64_t{});
    default:
      return choose(uint32_t{});
  }
}

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_INTEGERS_H_
