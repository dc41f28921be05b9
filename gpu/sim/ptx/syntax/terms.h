// Reads numbers, names and the expressions that combine them.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_TERMS_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_TERMS_H_

#include <cstdint>
#include <string_view>

#include "sluice/gpu/sim/ptx/syntax/tokens.h"
#include "sluice/gpu/sim/ptx/syntax/tree.h"

namespace sluice::sim::ptx {

Term ReadTerm(Tokens& tokens);

// One integer with no operator, up to `most`. `what` describes it.
uint64_t ReadCount(Tokens& tokens, std::string_view what, uint64_t most);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_TERMS_H_
