#include "sluice/compiler/ir/element_types.h"

namespace sluice::compiler {

using enum ElementType;

bool IsSigned(ElementType type) { return type >= kS2 && type <= kS64; }
bool IsUnsigned(ElementType type) { return type >= kU2 && type <= kU64; }
bool IsInteger(ElementType type) { return IsSigned(type) || IsUnsigned(type); }
bool IsReal(ElementType type) { return type >= kF8E4M3FN && type <= kF64; }
bool IsComplex(ElementType type) { return type == kC64 || type == kC128; }
bool IsPacked(ElementType type) { return BitWidth(type) < 8; }

ElementType UnsignedOfWidth(int bits) {
  for (const ElementType type : {kU2, kU4, kU8, kU16, kU32}) {
    if (BitWidth(type) == bits) return type;
  }
  return kU64;
}

ElementType SignedOfWidth(int bits) {
  for (const ElementType type : {kS2, kS4, kS8, kS16, kS32}) {
    if (BitWidth(type) == bits) return type;
  }
  return kS64;
}

ElementType PartOf(ElementType type) {
  if (!IsComplex(type)) return type;
  return type == kC64 ? kF32 : kF64;
}

ElementType Widened(ElementType type) {
  if (IsPacked(type)) return IsSigned(type) ? kS8 : kU8;
  return IsReal(type) && BitWidth(type) < 32 ? kF32 : type;
}

}  // namespace sluice::compiler
