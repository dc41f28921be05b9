// Makes matrix products, and picks which go to a library.

#ifndef SLUICE_COMPILER_IR_PRODUCTS_H_
#define SLUICE_COMPILER_IR_PRODUCTS_H_

#include "sluice/compiler/ir/graph.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::compiler {

struct DotOptions {
  Dims a_batch;
  Dims b_batch;
  Dims a_summed;
  Dims b_summed;
  GemmPrecision precision = GemmPrecision::kFull;
};

// The result has the batch dimensions, then a's others, then b's.
Tensor Dot(Tensor a, Tensor b, ElementType type, const DotOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_PRODUCTS_H_
