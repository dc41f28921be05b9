// Comparisons, and tests of a floating-point number's class.

#include <cstdint>
#include <optional>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/float_types.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

enum ComparisonFlag : uint32_t {
  // Two values stand in one of these relations. An operator is a set of them.
  kIfLess = kFirstFree,
  kIfEqual = kFirstFree << 1,
  kIfGreater = kFirstFree << 2,
  kIfUnordered = kFirstFree << 3,

  // How the outcome is combined with a third source.
  kThenAnd = kFirstFree << 4,
  kThenOr = kFirstFree << 5,
  kThenXor = kFirstFree << 6,

  // What is written. With none of these it is one predicate.
  kTwoPredicates = kFirstFree << 7,
  kWritesOnes = kFirstFree << 8,
  kWritesShortOnes = kFirstFree << 9,
  kWritesFloat = kFirstFree << 10,
  kWritesHalf = kFirstFree << 11,
  kWritesBfloat = kFirstFree << 12,
  kWritesNumber = kWritesOnes | kWritesShortOnes | kWritesFloat | kWritesHalf |
                  kWritesBfloat,
};

template <typename T>
bool Relates(Mode mode, T a, T b) {
  uint32_t relation = std::is_integral_v<T> ? kIfGreater : kIfUnordered;
  if constexpr (!std::is_integral_v<T>) {
    relation = a > b ? kIfGreater : relation;
  }
  relation = a == b ? kIfEqual : relation;
  relation = a < b ? kIfLess : relation;
  return mode.Has(relation);
}

template <typename F, int kShift = 0>
bool FloatRelates(Mode mode, BitsOf<F> a, BitsOf<F> b) {
  return Relates(mode, ValueOf<F>(mode, a >> kShift),
                 ValueOf<F>(mode, b >> kShift));
}

[[gnu::noinline]] void WriteNumbers(const Operands& operands, Lanes low,
                                    Lanes high) {
  const Mode mode = ModeOf(operands);
  const uint32_t truth = mode.Has(kWritesFloat)       ? F32::kOne
                         : mode.Has(kWritesHalf)      ? F16::kOne
                         : mode.Has(kWritesBfloat)    ? Bf16::kOne
                         : mode.Has(kWritesShortOnes) ? 0xffff
                                                      : 0xffffffff;
  const uint32_t high_truth = truth << 16 & mode.Mask(kPacked);
  uint32_t values[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    values[lane] = (low & kLaneBits[lane] ? truth : 0) |
                   (high & kLaneBits[lane] ? high_truth : 0);
  }
  WriteActive(operands, 0, values);
}

// The second outcome is that of the upper halves, or the first one's opposite.
template <auto kRelates, auto kUpperRelates = nullptr>
void Compare(const Operands& operands) {
  const Mode mode = ModeOf(operands);
  const int sources = mode.Has(kTwoPredicates) ? 2 : 1;
  Lanes first = Loops<kRelates>::Where(operands, sources);
  Lanes second = ~first;
  if constexpr (!std::is_null_pointer_v<decltype(kUpperRelates)>) {
    if (mode.Has(kPacked)) {
      second = Loops<kUpperRelates>::Where(operands, sources);
    }
  }
  if (mode.Has(kThenAnd | kThenOr | kThenXor)) {
    const Lanes c = *operands.At<Lanes>(sources + 2);
    for (Lanes* const outcome : {&first, &second}) {
      *outcome = mode.Has(kThenAnd)  ? *outcome & c
                 : mode.Has(kThenOr) ? *outcome | c
                                     : *outcome ^ c;
    }
  }
  if (mode.Has(kWritesNumber)) return WriteNumbers(operands, first, second);
  WritePredicate(operands, 0, first);
  if (mode.Has(kTwoPredicates)) WritePredicate(operands, 1, second);
}

Compute ComparisonFor(Type type) {
  if (type == Type::kF32) return Widest<Compare<FloatRelates<F32>>>();
  if (type == Type::kF64) return Widest<Compare<Relates<double>>>();
  if (IsHalf(type)) {
    return Widest<Compare<FloatRelates<F16>, FloatRelates<F16, 16>>>();
  }
  if (IsBfloat(type)) {
    return Widest<Compare<FloatRelates<Bf16>, FloatRelates<Bf16, 16>>>();
  }
  return ForInteger(
      type, []<typename T>(T) { return Widest<Compare<Relates<T>>>(); });
}

uint32_t TakeOperator(Draft& draft, Type type) {
  static constexpr uint32_t kOperators[] = {kIfEqual,   kIfLess | kIfGreater,
                                            kIfLess,    kIfLess | kIfEqual,
                                            kIfGreater, kIfGreater | kIfEqual};
  Opcode& opcode = draft.opcode();
  const TypeKind kind = KindOf(type);
  if (kind == TypeKind::kBits) return kOperators[draft.TakeOneOf({"eq", "ne"})];
  if (kind == TypeKind::kUnsigned) {
    if (const auto index = opcode.TakeOneOf({"lo", "ls", "hi", "hs"})) {
      return kOperators[2 + *index];
    }
  } else if (kind != TypeKind::kSigned) {
    if (opcode.Take("num")) return kIfLess | kIfEqual | kIfGreater;
    if (opcode.Take("nan")) return kIfUnordered;
    if (const auto index =
            opcode.TakeOneOf({"equ", "neu", "ltu", "leu", "gtu", "geu"})) {
      return kOperators[*index] | kIfUnordered;
    }
  }
  return kOperators[draft.TakeOneOf({"eq", "ne", "lt", "le", "gt", "ge"})];
}

// The result of `set`.
void AddNumberResult(Draft& draft, Type result, Type source) {
  using enum Type;
  const bool narrow = IsHalf(source) || IsBfloat(source);
  const bool word = result == kU32 || result == kS32;
  draft.Require(IsPair(source)   ? word || result == source
                : result == kF32 ? !narrow
                : result == kF16 || result == kBf16
                    ? source != kBf16 || result == kBf16
                    : word || (narrow && IsInteger(result)),
                "it cannot give that type for such sources");
  if (narrow && IsInteger(result)) draft.Needs(53, 65);
  if (IsBfloat(result)) draft.Needs(90, 78);
  draft.SetFlags(result == kF32                     ? kWritesFloat
                 : IsHalf(result)                   ? kWritesHalf
                 : IsBfloat(result)                 ? kWritesBfloat
                 : result == kU16 || IsPair(source) ? kWritesShortOnes
                                                    : kWritesOnes);
  draft.AddResult(result);
}

// The flags are a set of these.
enum NumberClass : uint32_t {
  kNormalOrZero = 1,
  kSubnormal = 2,
  kInfinite = 4,
  kNotANumber = 8,
};

template <typename F>
bool IsOfClass(Mode mode, BitsOf<F> a) {
  const BitsOf<F> magnitude = a & ~F::kSign;
  return mode.Has(magnitude > F::kInfinity    ? kNotANumber
                  : magnitude == F::kInfinity ? kInfinite
                  : magnitude != 0 && magnitude < F::kLeastNormal
                      ? kSubnormal
                      : kNormalOrZero);
}

}  // namespace

void DecodeComparison(Draft& draft) {
  using enum Type;
  const Type result = draft.family() == "setp"
                          ? kPred
                          : draft.TakeType({kU32, kS32, kF32, kU16, kS16, kF16,
                                            kF16x2, kBf16, kBf16x2});
  const Type type =
      draft.TakeType({kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64,
                      kF32, kF64, kF16, kF16x2, kBf16, kBf16x2});
  draft.SetFlags(TakeOperator(draft, type));
  if (!IsBfloat(result)) TakeFlush(draft, type);
  if (IsPair(type)) draft.SetFlags(kPacked);
  if (IsBfloat(type)) draft.Needs(90, 78);

  const bool wrote_pair = draft.written(0).kind == OperandShape::Kind::kPair;
  if (result == kPred && IsPair(type) && !wrote_pair) {
    draft.Unimplemented("one predicate for a pair of values");
  }
  if (result != kPred) {
    AddNumberResult(draft, result, type);
  } else if (IsPair(type) || (wrote_pair && type != kF16 && type != kBf16)) {
    draft.SetFlags(kTwoPredicates);
    draft.AddPair(kPred, kPred);
  } else {
    draft.AddResult(kPred);
  }
  draft.AddSource(type);
  draft.AddSource(type);
  if (const auto then = draft.opcode().TakeOneOf({"and", "or", "xor"})) {
    draft.SetFlags(kThenAnd << *then);
    draft.AddSource(kPred);
  }
  draft.Computes(ComparisonFor(type));
}

void DecodeClassTest(Draft& draft) {
  static constexpr uint32_t kClasses[] = {
      kNormalOrZero | kSubnormal,
      kInfinite,
      kNormalOrZero | kSubnormal | kInfinite,
      kNotANumber,
      kNormalOrZero,
      kSubnormal};
  draft.SetFlags(kClasses[draft.TakeOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"})]);
  const Type type = draft.TakeType({Type::kF32, Type::kF64});
  draft.Computes(type == Type::kF32 ? Vectorised<IsOfClass<F32>>()
                                    : Vectorised<IsOfClass<F64>>(),
                 Type::kPred, {type});
}

}  // namespace sluice::sim::ptx::arithmetic
