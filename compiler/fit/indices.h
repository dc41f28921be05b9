// Works out the indices that unrolling has fixed, so that a node which takes
// one row of a stack says which.

#ifndef SLUICE_COMPILER_FIT_INDICES_H_
#define SLUICE_COMPILER_FIT_INDICES_H_

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// A constant, if `x` is arithmetic on small constant integers, as a loop's
// counter becomes. Otherwise it is `x`.
Tensor Folded(Tensor x);

// These add a view or an update like one of another graph. One that stays
// within a known row of a stack takes that row out first, and an update puts it
// back.
Tensor AddViewLike(const Node& view, const Tensors& operands);
Tensors AddUpdateLike(const Node& update, Tensors operands);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_INDICES_H_
