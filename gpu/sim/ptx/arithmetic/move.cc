// Instructions that copy bits: moves, packing, permutations and selections.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

template <typename T>
T Copy(Mode, T a) {
  return a;
}

void CopyPredicate(const Operands& operands) {
  WritePredicate(operands, 0, *operands.At<Lanes>(1));
}

// The first part goes to the lowest bits.
template <typename Whole, typename Part>
void PackParts(const Operands& operands) {
  Cell<Whole> values[kWarpSize] = {};
  for (uint32_t i = 0; i < sizeof(Whole) / sizeof(Part); ++i) {
    const uint32_t* const part = operands.At<uint32_t>(1 + i);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] |= Cell<Whole>{static_cast<Part>(part[lane])}
                      << (i * kWidth<Part>);
    }
  }
  WriteActive(operands, 0, values);
}

template <typename Whole, typename Part>
void UnpackParts(const Operands& operands) {
  constexpr int kCount = kWidth<Whole> / kWidth<Part>;
  const auto* const whole = operands.At<Cell<Whole>>(kCount);
  for (int i = 0; i < kCount; ++i) {
    uint32_t values[kWarpSize];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = static_cast<Part>(whole[lane] >> (i * kWidth<Part>));
    }
    WriteActive(operands, i, values);
  }
}

template <typename Whole, typename Part>
Compute PackOrUnpack(bool packs) {
  return packs ? Widest<PackParts<Whole, Part>>()
               : Widest<UnpackParts<Whole, Part>>();
}

Compute CopyFor(Type type) {
  return ForWidth(type, []<typename T>(T) { return Vectorised<Copy<T>>(); });
}

// The flags are the length. All is read before anything is written.
template <typename T>
void CopyVector(const Operands& operands) {
  const int count = static_cast<int>(operands.flags);
  T values[4][kWarpSize];
  for (int i = 0; i < count; ++i)
    std::copy_n(operands.At<T>(count + i), kWarpSize, values[i]);
  for (int i = 0; i < count; ++i) WriteActive(operands, i, values[i]);
}

void DecodePackingMove(Draft& draft, bool packs) {
  using enum Type;
  const Type type = draft.TakeType({kB16, kB32, kB64});
  if (draft.written(packs).count == 1) {
    draft.AddResult(type, packs ? OperandShape{} : VectorOf(1));
    draft.AddSource(type, packs ? VectorOf(1) : OperandShape{});
    return draft.Computes(CopyFor(type));
  }
  const int count = type != kB16 && draft.written(packs).count == 4 ? 4 : 2;
  const int part_bytes = BytesOf(type) / count;
  const Type part = part_bytes == 1 ? kB8 : part_bytes == 2 ? kB16 : kB32;
  if (packs) {
    draft.AddResult(type);
    draft.AddSource(part, VectorOf(count));
  } else {
    draft.AddResult(part, VectorOf(count));
    draft.AddSource(type);
  }
  if (type == kB16) {
    draft.Computes(PackOrUnpack<uint16_t, uint8_t>(packs));
  } else if (type == kB32) {
    draft.Computes(count == 2 ? PackOrUnpack<uint32_t, uint16_t>(packs)
                              : PackOrUnpack<uint32_t, uint8_t>(packs));
  } else {
    draft.Computes(count == 2 ? PackOrUnpack<uint64_t, uint32_t>(packs)
                              : PackOrUnpack<uint64_t, uint16_t>(packs));
  }
}

// Each digit of the selector picks a byte. Its top bit asks for the byte's
// sign.
uint32_t Permute(Mode, uint32_t a, uint32_t b, uint32_t selector) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const uint32_t digit = selector >> (4 * i);
    const uint32_t byte = (digit & 4 ? b : a) >> (8 * (digit & 3)) & 0xff;
    result |= (digit & 8 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

// The flags are the mode's index, and the low bits of `c` pick its selector.
uint32_t PermuteByMode(Mode mode, uint32_t a, uint32_t b, uint32_t c) {
  static constexpr uint16_t kSelectors[6][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543},  // f4e
      {0x5670, 0x6701, 0x7012, 0x0123},  // b4e
      {0x0000, 0x1111, 0x2222, 0x3333},  // rc8
      {0x3210, 0x3211, 0x3222, 0x3333},  // ecl
      {0x0000, 0x1110, 0x2210, 0x3210},  // ecr
      {0x1010, 0x3232, 0x1010, 0x3232},  // rc16
  };
  return Permute(mode, a, b, kSelectors[mode.flags][c & 3]);
}

template <typename T>
T Select(Mode, T a, T b, bool first) {
  const Cell<T> mask = Cell<T>{0} - Cell<T>{first};
  return static_cast<T>((Wrapping(a) & mask) | (Wrapping(b) & ~mask));
}

template <typename T>
T SelectByInteger(Mode, T a, T b, int32_t c) {
  return c >= 0 ? a : b;
}

template <typename T>
T SelectByFloat(Mode mode, T a, T b, uint32_t c) {
  return ValueOf<F32>(mode, c) >= 0 ? a : b;
}

Type TakeSelectedType(Draft& draft) {
  using enum Type;
  return draft.TakeType(
      {kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64, kF32, kF64});
}

}  // namespace

void DecodeMove(Draft& draft) {
  if (const std::optional<int> index = draft.opcode().TakeOneOf({"v2", "v4"})) {
    const int count = 2 << *index;
    const Type type = TakeSelectedType(draft);
    draft.Require(count * BytesOf(type) <= 16, "the vector is too long");
    draft.SetFlags(count);
    draft.AddResult(type, VectorOf(count));
    draft.AddSource(type, VectorOf(count));
    return draft.Computes(BytesOf(type) == 8 ? CopyVector<uint64_t>
                                             : CopyVector<uint32_t>);
  }
  for (const int operand : {0, 1}) {
    if (draft.written(operand).kind == OperandShape::Kind::kVector) {
      return DecodePackingMove(draft, operand == 1);
    }
  }
  if (draft.opcode().Take("pred")) {
    return draft.Computes(CopyPredicate, Type::kPred, {Type::kPred});
  }
  const Type type = TakeSelectedType(draft);
  draft.Computes(CopyFor(type), type, {type});
}

void DecodePermute(Draft& draft) {
  const Type type = draft.TakeType({Type::kB32});
  const std::optional<int> mode =
      draft.opcode().TakeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  draft.SetFlags(mode.value_or(0));
  draft.Computes(mode ? Scalar<PermuteByMode>() : Vectorised<Permute>(), type,
                 {type, type, type});
}

void DecodeSelect(Draft& draft) {
  const Type type = TakeSelectedType(draft);
  draft.Computes(
      ForWidth(type, []<typename T>(T) { return Vectorised<Select<T>>(); }),
      type, {type, type, Type::kPred});
}

void DecodeSelectBySign(Draft& draft) {
  const Type type = TakeSelectedType(draft);
  const Type tested = draft.TakeType({Type::kS32, Type::kF32});
  if (tested == Type::kF32) draft.TakeFlag("ftz", kFlush);
  const Compute compute = ForWidth(type, [&]<typename T>(T) {
    return tested == Type::kS32 ? Scalar<SelectByInteger<T>>()
                                : Scalar<SelectByFloat<T>>();
  });
  draft.Computes(compute, type, {type, type, tested});
}

}  // namespace sluice::sim::ptx::arithmetic
