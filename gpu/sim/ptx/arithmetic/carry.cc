// Sums that read or write the carry flag, from which wider integers are built.

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

enum CarryFlag : uint32_t {
  kReadsCarry = 1,
  kWritesCarry = 2,
  kSubtracts = 4,
  kAddsLowProduct = 8,
  kAddsHighProduct = 16,
};

// A subtraction adds the complement, and so sets the flag if it does not
// borrow. The manual calls the flag a borrow, but NVIDIA's own division of
// 128-bit integers reads it with `addc` after `subc.cc`, and expects a carry.
template <typename T>
void SumWithCarry(const Operands& operands) {
  using Word = Cell<T>;
  const Mode mode = ModeOf(operands);
  const bool multiplies = mode.Has(kAddsLowProduct | kAddsHighProduct);
  const int carry = multiplies ? 4 : 3;
  const Lanes carries_in = mode.Has(kReadsCarry) ? *operands.At<Lanes>(carry)
                                                 : mode.Mask(kSubtracts);
  Lanes carries_out = 0;
  for (Lanes left = operands.active; left != 0; left &= left - 1) {
    const int lane = std::countr_zero(left);
    Word a = operands.At<Word>(1)[lane];
    Word b = operands.At<Word>(2)[lane];
    if (multiplies) {
      a = mode.Has(kAddsLowProduct)
              ? a * b
              : Wrapping(HighProduct(static_cast<T>(a), static_cast<T>(b)));
      b = operands.At<Word>(3)[lane];
    }
    if (mode.Has(kSubtracts)) b = ~b;
    const Doubled<Word> sum = Doubled<Word>{a} + b + (carries_in >> lane & 1);
    operands.At<Word>(0)[lane] = static_cast<Word>(sum);
    carries_out |= static_cast<Lanes>(sum >> kWidth<T> & 1) << lane;
  }
  if (mode.Has(kWritesCarry)) WritePredicate(operands, carry, carries_out);
}

}  // namespace

void DecodeCarry(Draft& draft) {
  using enum Type;
  const std::string_view family = draft.family();
  // The assembler takes these, though the manual gives them no meaning.
  if (family.ends_with('c') &&
      draft.opcode().TakeOneOf({"u16", "s16", "sat"})) {
    draft.Unimplemented("a carry into a 16-bit or saturated sum");
  }
  const Type type = draft.TakeType({kU32, kS32, kU64, kS64});
  draft.TakeFlag("cc", kWritesCarry);
  if (family.ends_with('c')) draft.SetFlags(kReadsCarry);
  if (family.starts_with("sub")) draft.SetFlags(kSubtracts);
  draft.Computes(type == kU32   ? SumWithCarry<uint32_t>
                 : type == kS32 ? SumWithCarry<int32_t>
                 : type == kU64 ? SumWithCarry<uint64_t>
                                : SumWithCarry<int64_t>,
                 type, {type, type});
  if (family.starts_with("mad")) {
    draft.SetFlags(draft.TakeOneOf({"lo", "hi"}) == 0 ? kAddsLowProduct
                                                      : kAddsHighProduct);
    draft.AddSource(type);
  }
  draft.AddCarry();
}

}  // namespace sluice::sim::ptx::arithmetic
