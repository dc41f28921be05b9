// The attributes that poolings and convolutions share.

#ifndef SLUICE_COMPILER_IMPORT_WINDOW_H_
#define SLUICE_COMPILER_IMPORT_WINDOW_H_

#include <cstdint>
#include <string_view>

#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/dims.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// A window that slides over a dilated and padded array. Each list has an entry
// for each of the array's axes.
struct Window {
  // Reads the attributes, whose entries are for `axes` of the first operand.
  // The two names are those of the attributes that dilate the array and the
  // window.
  Window(const Site& site, const Dims& axes, std::string_view base_name,
         std::string_view window_name);

  // Whether it does anything along the axis but take each element as it is.
  bool Spans(int64_t axis) const;

  // A view of all the windows. Each axis becomes two: which window, and where
  // in it. `counts` has the number of windows along each.
  Tensor Slide(Tensor x, Tensor filler, const Dims& counts) const;

  // Where a window's own dimensions lie in what Slide returns.
  Dims Inside() const;

  Dims sizes, strides, dilations, low, high, interior;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IMPORT_WINDOW_H_
