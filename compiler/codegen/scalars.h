// How single numbers are written in a kernel, in the prelude's terms.

#ifndef SLUICE_COMPILER_CODEGEN_SCALARS_H_
#define SLUICE_COMPILER_CODEGEN_SCALARS_H_

#include <string>
#include <string_view>
#include <vector>

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// The type of a variable, and that of an element in memory. They differ only
// for pred, which in memory may be any byte.
std::string_view TypeName(ElementType type);
std::string_view StoredTypeName(ElementType type);

std::string LiteralOf(Tensor splat);

// A call of a map's function, with the conversions that narrow types need.
std::string CallOf(const Node& map, std::vector<std::string> arguments);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_SCALARS_H_
