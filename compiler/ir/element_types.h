// Properties of element types.

#ifndef SLUICE_COMPILER_IR_ELEMENT_TYPES_H_
#define SLUICE_COMPILER_IR_ELEMENT_TYPES_H_

#include "sluice/runtime/element_type.h"

namespace sluice::compiler {

bool IsSigned(ElementType type);
bool IsUnsigned(ElementType type);
bool IsInteger(ElementType type);
bool IsReal(ElementType type);  // It is floating point, and not complex.
bool IsComplex(ElementType type);
bool IsPacked(ElementType type);  // It takes less than a byte.

ElementType UnsignedOfWidth(int bits);
ElementType SignedOfWidth(int bits);

// The type of a complex number's parts. Any other type is its own part.
ElementType PartOf(ElementType type);

// The type in which arithmetic on `type` is done: f32 for a narrower real, and
// a byte for a packed integer.
ElementType Widened(ElementType type);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_ELEMENT_TYPES_H_
