// Bitwise logic and shifts.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

enum LogicFlag : uint32_t {
  kClampsShift = 1,
  kOrsPredicate = 2,
};

template <typename Operator, typename T>
T Bitwise(Mode, T a, T b) {
  return static_cast<T>(Operator()(a, b));
}

template <typename Operator>
void PredicateLogic(const Operands& operands) {
  WritePredicate(operands, 0,
                 Operator()(*operands.At<Lanes>(1), *operands.At<Lanes>(2)));
}

template <typename Operator>
Compute BitwiseFor(Type type) {
  if (type == Type::kPred) return PredicateLogic<Operator>;
  return ForWidth(type, []<typename T>(T) {
    return Vectorised<Bitwise<Operator, std::make_unsigned_t<T>>>();
  });
}

template <typename T>
T Complement(Mode, T a) {
  return static_cast<T>(~a);
}

void ComplementPredicate(const Operands& operands) {
  WritePredicate(operands, 0, ~*operands.At<Lanes>(1));
}

template <typename T>
T OneIfZero(Mode, T a) {
  return a == 0;
}

// At each position, the bits of the sources are an index into the table.
uint32_t LookUpBits(Mode, uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (int row = 0; row < 8; ++row) {
    result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) &
              (0U - (table >> row & 1));
  }
  return result;
}

// The operands are d|p, a, b, c, the table and q.
void LookUpBitsAndTest(const Operands& operands) {
  uint32_t values[kWarpSize];
  Lanes nonzero = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto source = [&](int i) { return operands.At<uint32_t>(i)[lane]; };
    values[lane] = LookUpBits({}, source(2), source(3), source(4), source(5));
    if (values[lane] != 0) nonzero |= kLaneBits[lane];
  }
  const Lanes q = *operands.At<Lanes>(6);
  WriteActive(operands, 0, values);
  WritePredicate(operands, 1,
                 operands.flags & kOrsPredicate ? nonzero | q : nonzero & q);
}

// The count is as wide as the value, since GCC vectorises no other shift.
template <typename T>
T ShiftLeft(Mode, T a, uint32_t count) {
  const Cell<T> kept = Cell<T>{0} - Cell<T>{count < kWidth<T>};
  return static_cast<T>(Wrapping(a) << Cell<T>{count % kWidth<T>} & kept);
}

template <typename T>
T ShiftRight(Mode, T a, uint32_t count) {
  const T kept = static_cast<T>(-T{std::is_signed_v<T> || count < kWidth<T>});
  return static_cast<T>(a >> Cell<T>{std::min(count, kWidth<T> - 1)} & kept);
}

template <bool kLeft>
uint32_t FunnelShift(Mode mode, uint32_t low, uint32_t high, uint32_t count) {
  count = std::min(count & (mode.Mask(kClampsShift) | 31), 32U);
  const uint32_t right = kLeft ? 32 - count : count;
  return ShiftRight(mode, low, right) | ShiftLeft(mode, high, 32 - right);
}

}  // namespace

void DecodeLogic(Draft& draft) {
  using enum Type;
  const std::string_view family = draft.family();
  if (family == "cnot") {
    const Type type = draft.TakeType({kB16, kB32, kB64});
    return draft.Computes(
        ForWidth(type, []<typename T>(T) { return Scalar<OneIfZero<T>>(); }),
        type, {type});
  }
  const Type type = draft.TakeType({kPred, kB16, kB32, kB64});
  if (family == "not") {
    const Compute compute = ForWidth(type, []<typename T>(T) {
      return Vectorised<Complement<std::make_unsigned_t<T>>>();
    });
    return draft.Computes(type == kPred ? ComplementPredicate : compute, type,
                          {type});
  }
  draft.Computes(family == "and"  ? BitwiseFor<std::bit_and<>>(type)
                 : family == "or" ? BitwiseFor<std::bit_or<>>(type)
                                  : BitwiseFor<std::bit_xor<>>(type),
                 type, {type, type});
}

void DecodeLogicTable(Draft& draft) {
  const Type type = draft.TakeType({Type::kB32});
  if (!draft.TakeFlag("or", kOrsPredicate) && !draft.opcode().Take("and")) {
    return draft.Computes(Vectorised<LookUpBits>(), type,
                          {type, type, type, type});
  }
  draft.Needs(70, 82);
  draft.AddPair(type, Type::kPred);
  for (int i = 0; i < 4; ++i) draft.AddSource(type);
  draft.AddSource(Type::kPred);
  draft.Computes(LookUpBitsAndTest);
}

void DecodeShift(Draft& draft) {
  using enum Type;
  if (draft.family() == "shl") {
    const Type type = draft.TakeType({kB16, kB32, kB64});
    const Compute compute = ForWidth(type, []<typename T>(T) {
      return Vectorised<ShiftLeft<std::make_unsigned_t<T>>>();
    });
    return draft.Computes(compute, type, {type, kU32});
  }
  const Type type =
      draft.TakeType({kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64});
  const Compute compute = ForInteger(
      type, []<typename T>(T) { return Vectorised<ShiftRight<T>>(); });
  draft.Computes(compute, type, {type, kU32});
}

void DecodeFunnelShift(Draft& draft) {
  const bool left = draft.TakeOneOf({"l", "r"}) == 0;
  if (draft.TakeOneOf({"clamp", "wrap"}) == 0) draft.SetFlags(kClampsShift);
  const Type type = draft.TakeType({Type::kB32});
  draft.Computes(
      left ? Vectorised<FunnelShift<true>>() : Vectorised<FunnelShift<false>>(),
      type, {type, type, Type::kU32});
}

}  // namespace sluice::sim::ptx::arithmetic
