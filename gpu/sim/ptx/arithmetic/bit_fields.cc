// Counting and finding bits, and moving fields of them.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

enum BitFieldFlag : uint32_t {
  kGivesShift = 1,
  kClampsField = 2,
};

constexpr uint32_t kNoSuchBit = 0xffffffff;

// The lowest `count` bits, or all of them.
template <typename T>
T LowOnes(uint32_t count) {
  return count >= kWidth<T> ? ~T{0} : (T{1} << count) - 1;
}

template <typename T>
uint32_t CountOnes(Mode, T a) {
  return std::popcount(a);
}

template <typename T>
uint32_t CountLeadingZeros(Mode, T a) {
  return std::countl_zero(a);
}

template <typename T>
uint32_t FindBit(Mode mode, T a) {
  if constexpr (std::is_signed_v<T>) a = a < 0 ? ~a : a;
  if (a == 0) return kNoSuchBit;
  const uint32_t zeros = std::countl_zero(Wrapping(a));
  return mode.Has(kGivesShift) ? zeros : kWidth<T> - 1 - zeros;
}

uint32_t FindNthBit(Mode, uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) ? base : kNoSuchBit;
  const int step = offset > 0 ? 1 : -1;
  for (uint32_t bit = base; bit < 32; bit += step) {
    if (mask >> bit & 1) offset -= step;
    if (offset == 0) return bit;
  }
  return kNoSuchBit;
}

template <typename T>
T Reverse(Mode, T a) {
  // Swaps the halves, then the halves of each half, and so on.
  T mask = ~T{0};
  for (uint32_t half = kWidth<T> / 2; half > 0; half /= 2) {
    mask ^= mask << half;
    a = (a >> half & mask) | (a << half & ~mask);
  }
  return a;
}

// A signed field that passes the top of the word takes the word's sign.
template <typename T>
T ExtractField(Mode, T a, uint32_t start, uint32_t length) {
  start &= 0xff;
  length = std::min(length & 0xff, kWidth<T>);
  const T last = std::is_signed_v<T> ? a >> (kWidth<T> - 1) : 0;
  const T shifted = start < kWidth<T> ? a >> start : last;
  const uint32_t spare = (kWidth<T> - length) % kWidth<T>;
  return length == 0 ? 0 : static_cast<T>(Wrapping(shifted) << spare) >> spare;
}

template <typename T>
T InsertField(Mode, T field, T base, uint32_t start, uint32_t length) {
  start &= 0xff;
  if (start >= kWidth<T>) return base;
  const T mask = LowOnes<T>(length & 0xff) << start;
  return (base & ~mask) | (field << start & mask);
}

uint32_t ClampOrWrap(Mode mode, uint32_t bits) {
  return mode.Has(kClampsField) ? std::min(bits, 32U) : bits % 32;
}

template <typename T>
T ExtendField(Mode mode, T a, uint32_t length) {
  return ExtractField(mode, a, 0, ClampOrWrap(mode, length));
}

uint32_t BitMask(Mode mode, uint32_t start, uint32_t length) {
  return InsertField(mode, ~0U, 0U, ClampOrWrap(mode, start),
                     ClampOrWrap(mode, length));
}

void TakeClampOrWrap(Draft& draft) {
  if (draft.TakeOneOf({"clamp", "wrap"}) == 0) draft.SetFlags(kClampsField);
  draft.Needs(70, 76);
}

}  // namespace

void DecodeBitCount(Draft& draft) {
  const Type type = draft.TakeType({Type::kB32, Type::kB64});
  const auto choose = [&]<typename T>(T) {
    return draft.family() == "popc" ? Vectorised<CountOnes<T>>()
                                    : Scalar<CountLeadingZeros<T>>();
  };
  draft.Computes(type == Type::kB32 ? choose(uint32_t{}) : choose(uint64_t{}),
                 Type::kU32, {type});
}

void DecodeFindBit(Draft& draft) {
  using enum Type;
  draft.TakeFlag("shiftamt", kGivesShift);
  const Type type = draft.TakeType({kU32, kS32, kU64, kS64});
  draft.Computes(type == kU32   ? Scalar<FindBit<uint32_t>>()
                 : type == kS32 ? Scalar<FindBit<int32_t>>()
                 : type == kU64 ? Scalar<FindBit<uint64_t>>()
                                : Scalar<FindBit<int64_t>>(),
                 kU32, {type});
}

void DecodeFindNthBit(Draft& draft) {
  const Type type = draft.TakeType({Type::kB32});
  draft.Needs(30, 60);
  draft.Computes(Scalar<FindNthBit>(), type, {type, type, Type::kS32});
}

void DecodeReverse(Draft& draft) {
  const Type type = draft.TakeType({Type::kB32, Type::kB64});
  draft.Computes(type == Type::kB32 ? Scalar<Reverse<uint32_t>>()
                                    : Scalar<Reverse<uint64_t>>(),
                 type, {type});
}

void DecodeExtract(Draft& draft) {
  using enum Type;
  const Type type = draft.TakeType({kU32, kS32, kU64, kS64});
  draft.Computes(type == kU32   ? Vectorised<ExtractField<uint32_t>>()
                 : type == kS32 ? Vectorised<ExtractField<int32_t>>()
                 : type == kU64 ? Scalar<ExtractField<uint64_t>>()
                                : Scalar<ExtractField<int64_t>>(),
                 type, {type, kU32, kU32});
}

void DecodeInsert(Draft& draft) {
  using enum Type;
  const Type type = draft.TakeType({kB32, kB64});
  draft.Computes(type == kB32 ? Vectorised<InsertField<uint32_t>>()
                              : Scalar<InsertField<uint64_t>>(),
                 type, {type, type, kU32, kU32});
}

void DecodeExtend(Draft& draft) {
  TakeClampOrWrap(draft);
  const Type type = draft.TakeType({Type::kU32, Type::kS32});
  draft.Computes(type == Type::kU32 ? Scalar<ExtendField<uint32_t>>()
                                    : Scalar<ExtendField<int32_t>>(),
                 type, {type, Type::kU32});
}

void DecodeBitMask(Draft& draft) {
  TakeClampOrWrap(draft);
  const Type type = draft.TakeType({Type::kB32});
  draft.Computes(Scalar<BitMask>(), type, {type, type});
}

}  // namespace sluice::sim::ptx::arithmetic
