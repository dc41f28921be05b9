// A convolution as a nest of loops, and the matrix products that compute it.
//
// The loops are `output[group, row, column] += input[group, row, term] *
// kernel[group, term, column]`, where each of those four is any number of
// counters, and each counter steps along an axis of the arrays that it indexes.
//
// A matrix product needs the input's windows laid out one after another, which
// repeats each element once for each place in the window. So large ones are
// laid out and multiplied a block at a time.

#ifndef SLUICE_COMPILER_IMPORT_WINDOW_PRODUCT_H_
#define SLUICE_COMPILER_IMPORT_WINDOW_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "sluice/compiler/ir/dims.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

struct WindowProduct {
  // How a counter moves through one array.
  struct Step {
    int64_t axis = ViewMap::kNoAxis;
    int64_t stride = 1;
  };

  struct Counter {
    int64_t extent;
    Step input, kernel, output;
    std::optional<Tensor> first;  // Where it starts, within a block.
  };
  using Counters = std::vector<Counter>;

  // Returns `output` with the elements that the loops reach overwritten. No
  // extent may be 0.
  Tensor WriteTo(Tensor output) const;

  Tensor input;
  Dims low, high, interior;  // The zeros that are added to the input.
  Tensor kernel;
  // The first elements that the loops reach.
  Dims kernel_starts, output_starts;

  Counter group;
  Counters rows;
  Counters terms;
  Counter column;
  GemmPrecision precision;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IMPORT_WINDOW_PRODUCT_H_
