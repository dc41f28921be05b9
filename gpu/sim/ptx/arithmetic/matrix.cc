// The instructions that treat a warp's registers as matrices.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/fragments.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

struct MatrixShape {
  Element element;  // Of A, or the first of two that may be mixed.
  uint32_t m;
  uint32_t k;
  int target;
  int version;
};

constexpr MatrixShape kMatrixShapes[] = {
    {Element::kF16, 8, 4, 70, 64},    {Element::kF16, 16, 8, 75, 65},
    {Element::kF16, 16, 16, 80, 70},  {Element::kBf16, 16, 8, 80, 70},
    {Element::kBf16, 16, 16, 80, 70}, {Element::kTf32, 16, 4, 80, 70},
    {Element::kTf32, 16, 8, 80, 70},  {Element::kE4m3, 16, 16, 89, 87},
    {Element::kE4m3, 16, 32, 89, 84}, {Element::kF64, 8, 4, 80, 70},
    {Element::kF64, 16, 4, 90, 78},   {Element::kF64, 16, 8, 90, 78},
    {Element::kF64, 16, 16, 90, 78},  {Element::kU8, 8, 16, 75, 65},
    {Element::kU8, 16, 16, 80, 70},   {Element::kU8, 16, 32, 80, 70},
};

uint32_t TakeElement(Draft& draft) {
  return draft.TakeOneOf(
      {"f16", "bf16", "tf32", "e4m3", "e5m2", "f32", "f64", "u8", "s8", "s32"});
}

Element FirstOfKind(Element element) {
  return element == Element::kE5m2 ? Element::kE4m3
         : element == Element::kS8 ? Element::kU8
                                   : element;
}

bool CanAccumulate(Element factor, Element sum) {
  if (factor == Element::kF64) return sum == Element::kF64;
  if (factor == Element::kU8) return sum == Element::kS32;
  return sum == Element::kF32 ||
         (sum == Element::kF16 &&
          (factor == Element::kF16 || factor == Element::kE4m3));
}

Type RegisterTypeOf(Element element) {
  switch (element) {
    case Element::kF16:
      return Type::kF16x2;
    case Element::kF32:
      return Type::kF32;
    case Element::kF64:
      return Type::kF64;
    case Element::kS32:
      return Type::kS32;
    default:
      return Type::kB32;
  }
}

void TakeWarpModifiers(Draft& draft) {
  draft.TakeOneOf({"sync"});
  draft.TakeOneOf({"aligned"});
  draft.NeedsWholeWarp();
}

// Each four lanes hold a row, two elements to a lane.
void TransposeMatrix(const Operands& operands) {
  const uint32_t* const source = operands.At<uint32_t>(1);
  uint32_t values[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int column = lane / 4;
    const auto element = [&](int row) {
      return source[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    };
    values[lane] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
  }
  WriteActive(operands, 0, values);
}

}  // namespace

void DecodeMatrixProduct(Draft& draft) {
  for (const std::string_view modifier : draft.opcode().left()) {
    if (modifier == "sp" || modifier.starts_with("sp::") || modifier == "b1" ||
        modifier == "u4" || modifier == "s4" ||
        modifier.starts_with("kind::")) {
      return draft.Unimplemented(absl::StrCat("mma with .", modifier));
    }
  }
  TakeWarpModifiers(draft);
  MatrixProduct product = {};
  product.d = TakeElement(draft);
  product.a = TakeElement(draft);
  product.b = TakeElement(draft);
  product.c = TakeElement(draft);
  const Element factor = FirstOfKind(product.atype());
  const MatrixShape* const shape =
      std::ranges::find_if(kMatrixShapes, [&](const MatrixShape& one) {
        return one.element == factor &&
               draft.opcode().Take(absl::StrCat("m", one.m, "n8k", one.k));
      });
  if (shape == std::end(kMatrixShapes)) {
    return draft.Require(false, "there is no such shape for that type");
  }
  product.m = shape->m;
  product.k = shape->k;
  draft.Needs(shape->target, shape->version);
  if (factor == Element::kE4m3 && product.dtype() == Element::kF16) {
    draft.Needs(89, 87);
  }

  product.a_by_columns = draft.TakeOneOf({"row", "col"}) == 1;
  product.b_by_rows = draft.TakeOneOf({"row", "col"}) == 0;
  draft.Require(
      product.in_quarters() || !(product.a_by_columns || product.b_by_rows),
      "that shape needs .row.col");
  const bool widens = product.in_quarters() && product.ctype() == Element::kF16;
  draft.Require(FirstOfKind(product.btype()) == factor &&
                    CanAccumulate(factor, product.dtype()) &&
                    (product.c == product.d || widens),
                "those types do not go together");
  if (factor == Element::kU8) {
    product.saturates = draft.opcode().Take("satfinite");
  } else if (factor == Element::kF64) {
    product.rounding =
        draft.opcode().TakeOneOf({"rn", "rz", "rm", "rp"}).value_or(0);
  }

  draft.SetFlags(std::bit_cast<uint32_t>(product));
  draft.AddResult(RegisterTypeOf(product.dtype()),
                  VectorOf(product.d_registers()));
  draft.AddSource(RegisterTypeOf(product.atype()),
                  VectorOf(product.a_registers()));
  draft.AddSource(RegisterTypeOf(product.btype()),
                  VectorOf(product.b_registers()));
  draft.AddSource(RegisterTypeOf(product.ctype()),
                  VectorOf(product.c_registers()));
  draft.Computes(ComputeFor(product));
}

void DecodeMatrixTranspose(Draft& draft) {
  TakeWarpModifiers(draft);
  draft.TakeOneOf({"m8n8"});
  draft.TakeOneOf({"trans"});
  draft.TakeType({Type::kB16});
  draft.Needs(75, 78);
  draft.Computes(TransposeMatrix, Type::kB32, {Type::kB32});
}

}  // namespace sluice::sim::ptx::arithmetic
