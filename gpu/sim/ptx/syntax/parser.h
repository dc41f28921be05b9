// Reads PTX into a tree. Both functions throw a Refusal for bad text.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_PARSER_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_PARSER_H_

#include <string_view>
#include <vector>

#include "sluice/gpu/sim/ptx/syntax/tree.h"

namespace sluice::sim::ptx {

// A line's number must fit in the record of an access.
inline constexpr int kMostLines = (1 << 24) - 1;

// For a device with a compute capability such as 90.
ModuleText ParseModule(std::string_view text, int capability);

std::vector<Statement> ParseBody(const FunctionText& function);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_PARSER_H_
