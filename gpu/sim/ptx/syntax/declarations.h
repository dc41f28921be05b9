// Reads the declarations of registers, variables and parameters.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_DECLARATIONS_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_DECLARATIONS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "sluice/gpu/sim/ptx/syntax/tokens.h"
#include "sluice/gpu/sim/ptx/syntax/tree.h"

namespace sluice::sim::ptx {

// The space that a directive such as ".shared" names.
std::optional<Space> SpaceNamed(std::string_view directive);

// From the space to the semicolon. It may declare several names. References to
// textures are left out: the instructions that use them are refused.
std::vector<Declaration> ReadDeclarations(Tokens& tokens);

// A list in parentheses. An empty one may be left out.
std::vector<Declaration> ReadParameters(Tokens& tokens);

// What follows ".pragma". No pragma changes what code means.
void SkipPragma(Tokens& tokens);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_DECLARATIONS_H_
