// Arithmetic on the positions of elements.
//
// A C++ compiler vectorises a loop whose addresses are affine, which means sums
// of multiples of its counters. So this keeps indices affine wherever the
// counters' ranges allow. Where it has to emit a division, it also says how
// splitting a loop would avoid that.

#ifndef SLUICE_COMPILER_CODEGEN_INDEX_H_
#define SLUICE_COMPILER_CODEGEN_INDEX_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "sluice/compiler/codegen/affine.h"
#include "sluice/compiler/codegen/statements.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// A position in row-major order, as the digits of a number. They need not be
// the array's own dimensions, so a reshape changes nothing.
struct Digit {
  Affine value;
  int64_t extent;
};
using Index = std::vector<Digit>;

// The position as one number.
Affine Flatten(const Index& index);

class IndexMath {
 public:
  // A request that a loop become two, of which the inner has this extent.
  struct Split {
    int loop;
    int64_t extent;
  };

  explicit IndexMath(Statements& statements) : statements_(statements) {}

  // These round down.
  Affine Divide(const Affine& x, int64_t divisor);
  Affine Modulo(const Affine& x, int64_t divisor);

  // The coordinate along `axis` in an array of `dims`.
  Affine Coordinate(const Index& index, const Dims& dims, int64_t axis);

  const std::optional<Split>& wanted_split() const { return wanted_split_; }

 private:
  // x = divisor * quotient + rest, where the rest is never negative.
  struct Parts {
    Affine quotient;
    Affine rest;
  };

  Parts Separate(const Affine& x, int64_t divisor);
  // Emits a division or a remainder, whose value is at most `most`.
  Affine Compute(const Affine& x, const char* operation, int64_t divisor,
                 int64_t most);

  Statements& statements_;
  std::optional<Split> wanted_split_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_INDEX_H_
