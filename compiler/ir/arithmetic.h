// Makes elementwise nodes. A scalar operand stands for an array of any shape.

#ifndef SLUICE_COMPILER_IR_ARITHMETIC_H_
#define SLUICE_COMPILER_IR_ARITHMETIC_H_

#include <cstdint>

#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// Applies a function to operands of one type. The result has that type too,
// unless another is given.
Tensor Map(Function function, Tensors operands);
Tensor Map(Function function, Tensors operands, ElementType type);
Tensor ReducePrecision(Tensor x, FloatFormat format);

Tensor Scalar(Builder& builder, ElementType type, double value);
Tensor ScalarLike(Tensor x, double value);  // It has x's type.
Tensor Iota(Builder& builder, const Shape& shape, int64_t axis);

Tensor operator+(Tensor a, Tensor b);
Tensor operator-(Tensor a, Tensor b);
Tensor operator*(Tensor a, Tensor b);
Tensor operator/(Tensor a, Tensor b);
Tensor operator%(Tensor a, Tensor b);
Tensor operator&(Tensor a, Tensor b);
Tensor operator|(Tensor a, Tensor b);
Tensor operator^(Tensor a, Tensor b);
Tensor operator~(Tensor x);
Tensor operator<<(Tensor a, Tensor b);
Tensor operator>>(Tensor a, Tensor b);  // Shifts zeros in.

Tensor Less(Tensor a, Tensor b);
Tensor Equal(Tensor a, Tensor b);
Tensor Select(Tensor predicate, Tensor if_true, Tensor if_false);

// These also take real numbers.
Tensor RealPart(Tensor x);
Tensor ImaginaryPart(Tensor x);
Tensor Conjugate(Tensor x);

Tensor MakeComplex(Tensor real, Tensor imaginary);
Tensor Convert(Tensor x, ElementType type);

// Between types of different widths, the narrower has one more dimension.
Tensor BitCast(Tensor x, ElementType type);

// Integers that are ordered as IEEE 754's totalOrder orders `x`.
Tensor TotalOrderKey(Tensor x);

// Refuses a graph that is more than arithmetic on its own scalar parameters.
void ExpectScalarFunction(const Graph& graph);

// Applies such a graph to each element of `arguments`, and returns the arrays
// that correspond to its values `wanted`.
Tensors MapGraph(const Graph& graph, const Tensors& arguments,
                 const Tensors& wanted);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_ARITHMETIC_H_
