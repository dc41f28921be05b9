// Writes the statements that find one element of a value in a kernel: from
// memory if it is an input, and otherwise from its own operands.

#ifndef SLUICE_COMPILER_CODEGEN_ELEMENTS_H_
#define SLUICE_COMPILER_CODEGEN_ELEMENTS_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/codegen/index.h"
#include "sluice/compiler/codegen/statements.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

class Elements {
 public:
  Elements(const Instruction& kernel, Statements& statements, IndexMath& math);

  // Returns a variable or a literal that holds x's element at `index`.
  Expression At(Tensor x, const Index& index);

  // Says what a reduction or a scan gives, at the index that the kernel is at.
  void Supply(Tensor x, const Expression& total) { totals_[x] = total; }

  // An access to the kernel's argument that holds `x`, which is one of its
  // inputs, or else its output with that number.
  Statement Input(Tensor x, const Index& index) const;
  Statement Output(size_t number, const Index& index) const;

  // Where the map of a view or an update takes `index`, in the node's first
  // operand. `offsets` has a value for each of the map's offset axes.
  Index Follow(const Node& node, const Dims& dims, const Index& index,
               const std::vector<Expression>& offsets);

  // The values at `index` of the node's offsets, which are its last operands.
  std::vector<Expression> Offsets(const Node& node, const Index& index);

 private:
  Expression Compute(Tensor x, const Index& index);
  Expression Padded(const Node& pad, const Index& index);
  Expression Concatenated(const Node& node, const Index& index,
                          size_t first_part);

  const Instruction& kernel_;
  Statements& statements_;
  IndexMath& math_;
  absl::flat_hash_map<Tensor, size_t> inputs_;  // The N of each `inN`.
  absl::flat_hash_map<Tensor, Expression> totals_;
};

// A statement whose variable holds an element of this type.
Statement ValueOf(ElementType type, const Expression& expression = {});

// A statement that applies a map's function.
Statement CallStatement(const Node& map,
                        const std::vector<Expression>& arguments);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_ELEMENTS_H_
