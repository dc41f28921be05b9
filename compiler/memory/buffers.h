// A computation with memory given to its values: the buffers that the program
// will declare, and the thunks that it will have, as operations on them.
//
// The emitter writes a program from this, and the memory model measures the
// same thing. That is why the model's figures hold for the program.

#ifndef SLUICE_COMPILER_MEMORY_BUFFERS_H_
#define SLUICE_COMPILER_MEMORY_BUFFERS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "sluice/compiler/ir/instruction.h"
#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/shape.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::compiler {

// It becomes one of the program's allocations.
struct Buffer {
  using Kind = internal::Allocation::Kind;

  Kind kind = Kind::kTemporary;
  Shape shape;
  MemoryKind memory = MemoryKind::kDevice;
  bool donatable = false;
  Tensor constant;  // What a constant holds.
};

struct BufferSlice {
  int buffer;
  int64_t offset;  // In bytes.
  Shape shape;
};

using BufferSlices = std::vector<BufferSlice>;

struct BufferOperation {
  enum class Kind : uint8_t {
    kInstruction,  // The instruction's own thunk.
    kNothing,      // It marks the place of an instruction that needs no thunk.
    // These two prepare an operand, or deliver a result.
    kCopy,
    kFill,
  };

  Kind kind;
  const Instruction* instruction = nullptr;  // Copies and fills have none.

  // What the thunk touches. An array that it updates is only among the outputs.
  // A Done repeats its Start's, and a branch or a loop has just its selector.
  BufferSlices inputs;
  BufferSlices outputs;
  std::optional<BufferSlice> scratch;  // The thunk's working memory.

  uint32_t pattern = 0;  // What a fill repeats.

  // The branches, or a loop's condition if it has one and then its body.
  std::vector<std::vector<BufferOperation>> bodies;
};

using BufferOperations = std::vector<BufferOperation>;

// It points into the computation that it was made from.
struct BufferAssignment {
  std::vector<Buffer> buffers;  // The parameters come first, in order.
  BufferOperations operations;
  BufferSlices results;  // Each is the whole of a different buffer.
  BuildOptions build_options;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_MEMORY_BUFFERS_H_
