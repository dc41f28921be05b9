#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/syntax/opcode.h"

namespace sluice::sim::ptx {
namespace arithmetic {
namespace {

using Decoder = void (*)(Draft& draft);

struct Family {
  std::string_view name;
  Decoder decode;
  // Takes its place for a floating-point type, if that is another instruction.
  Decoder decode_float = nullptr;
};

constexpr Family kFamilies[] = {
    {"abs", DecodeIntegerSign, DecodeFloatSign},
    {"add", DecodeIntegerSum, DecodeFloatArithmetic},
    {"addc", DecodeCarry},
    {"and", DecodeLogic},
    {"bfe", DecodeExtract},
    {"bfi", DecodeInsert},
    {"bfind", DecodeFindBit},
    {"bmsk", DecodeBitMask},
    {"brev", DecodeReverse},
    {"clz", DecodeBitCount},
    {"cnot", DecodeLogic},
    {"copysign", DecodeCopySign},
    {"cos", DecodeApproximation},
    {"cvt", DecodeConversion},
    {"div", DecodeIntegerQuotient, DecodeRoundedFunction},
    {"dp2a", DecodeDotProduct},
    {"dp4a", DecodeDotProduct},
    {"ex2", DecodeApproximation},
    {"fma", DecodeFloatArithmetic},
    {"fns", DecodeFindNthBit},
    {"lg2", DecodeApproximation},
    {"lop3", DecodeLogicTable},
    {"mad", DecodeIntegerProduct, DecodeFloatArithmetic},
    {"mad24", DecodeProduct24},
    {"madc", DecodeCarry},
    {"max", DecodeIntegerExtreme, DecodeFloatExtreme},
    {"min", DecodeIntegerExtreme, DecodeFloatExtreme},
    {"mma", DecodeMatrixProduct},
    {"mov", DecodeMove},
    {"movmatrix", DecodeMatrixTranspose},
    {"mul", DecodeIntegerProduct, DecodeFloatArithmetic},
    {"mul24", DecodeProduct24},
    {"neg", DecodeIntegerSign, DecodeFloatSign},
    {"not", DecodeLogic},
    {"or", DecodeLogic},
    {"popc", DecodeBitCount},
    {"prmt", DecodePermute},
    {"rcp", DecodeRoundedFunction},
    {"rem", DecodeIntegerQuotient},
    {"rsqrt", DecodeApproximation},
    {"sad", DecodeDistance},
    {"selp", DecodeSelect},
    {"set", DecodeComparison},
    {"setp", DecodeComparison},
    {"shf", DecodeFunnelShift},
    {"shl", DecodeShift},
    {"shr", DecodeShift},
    {"sin", DecodeApproximation},
    {"slct", DecodeSelectBySign},
    {"sqrt", DecodeRoundedFunction},
    {"sub", DecodeIntegerSum, DecodeFloatArithmetic},
    {"subc", DecodeCarry},
    {"szext", DecodeExtend},
    {"tanh", DecodeApproximation},
    {"testp", DecodeClassTest},
    {"vabsdiff2", DecodeVideo},
    {"vabsdiff4", DecodeVideo},
    {"vadd2", DecodeVideo},
    {"vadd4", DecodeVideo},
    {"vavrg2", DecodeVideo},
    {"vavrg4", DecodeVideo},
    {"vmax2", DecodeVideo},
    {"vmax4", DecodeVideo},
    {"vmin2", DecodeVideo},
    {"vmin4", DecodeVideo},
    {"vsub2", DecodeVideo},
    {"vsub4", DecodeVideo},
    {"wmma", DecodeTileProduct},
    {"xor", DecodeLogic},
};
static_assert(std::ranges::is_sorted(kFamilies, {}, &Family::name));

// Types and roundings that came after sm_90.
constexpr std::string_view kLaterModifiers[] = {
    "e2m1x2", "e2m1x4", "e2m3x2", "e2m3x4", "e3m2x2", "e3m2x4",
    "e4m3x4", "e5m2x4", "f32x2",  "rs",     "s2f6x2", "ue8m0x2",
};

bool HasFloatType(const Opcode& opcode) {
  return std::ranges::any_of(opcode.left(), [](std::string_view modifier) {
    const std::optional<Type> type = TypeNamed(modifier);
    return type && (KindOf(*type) == TypeKind::kFloat || type == Type::kBf16 ||
                    type == Type::kBf16x2);
  });
}

absl::StatusOr<Form> Decode(Draft draft) {
  const Family* const family =
      std::ranges::lower_bound(kFamilies, draft.family(), {}, &Family::name);
  if (family == std::end(kFamilies) || family->name != draft.family()) {
    return absl::NotFoundError("it is not arithmetic");
  }
  for (const std::string_view modifier : kLaterModifiers) {
    if (draft.opcode().Has(modifier)) {
      draft.Unimplemented(absl::StrCat(".", modifier));
    }
  }
  if (family->decode_float != nullptr && HasFloatType(draft.opcode())) {
    family->decode_float(draft);
  } else {
    family->decode(draft);
  }
  return std::move(draft).Finish();
}

}  // namespace
}  // namespace arithmetic

absl::StatusOr<Form> FormOf(std::string_view opcode,
                            absl::Span<const OperandShape> shapes) {
  return arithmetic::Decode(arithmetic::Draft(opcode, shapes));
}

}  // namespace sluice::sim::ptx
