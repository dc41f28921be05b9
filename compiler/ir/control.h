// Makes loops, branches, and the nodes that reach the host.

#ifndef SLUICE_COMPILER_IR_CONTROL_H_
#define SLUICE_COMPILER_IR_CONTROL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// A loop that counts up to a constant gets its trip count.
Tensors While(Builder& builder, const Tensors& initial, Builder::Body condition,
              Builder::Body body);

// A loop of `count` iterations. `body` returns the next state, and `iteration`
// is an s32 that counts from 0.
Tensors Repeat(
    int64_t count, Tensors initial,
    absl::FunctionRef<Tensors(Tensor iteration, const Tensors& state)> body);

// Covers the numbers below `extent` with blocks of at most `most`, in order.
// `body` gets the first number of a block as an s32, and returns the next
// state. It is called once for a loop over blocks of one size, and once more if
// that leaves a shorter block.
Tensors RepeatOverBlocks(
    int64_t extent, int64_t most, Tensors initial,
    absl::FunctionRef<Tensors(Tensor first, int64_t size, const Tensors& state)>
        body);

// An s32 selector is the number of a branch, and picks the last if it is out of
// range. A pred picks the first of two if it is true.
Tensors Case(Tensor selector, size_t branches,
             absl::FunctionRef<Tensors(size_t branch)> body);

// With `after`, the copy starts as soon as that exists, and no sooner.
Tensor Transfer(Tensor x, MemoryKind destination,
                std::optional<Tensor> after = std::nullopt);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_CONTROL_H_
