// Which memory holds each value of one graph, as its steps are emitted.
//
// It counts the reads that each piece of memory has still to serve. One with
// none left may be written again, and one with a single read may be changed in
// place by that reader. Sharing temporaries is left to the program builder.

#ifndef SLUICE_COMPILER_EMIT_MEMORY_H_
#define SLUICE_COMPILER_EMIT_MEMORY_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/instruction.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::compiler {

// Inside a program, a 2- or 4-bit integer takes a byte.
Shape ShapeInMemory(Tensor x);

class Memory {
 public:
  Memory(ProgramBuilder& builder, const Graph& graph, const Steps& steps);

  // Each parameter needs one of these, or WriteResultsTo, before any step.
  void Bind(Tensor parameter, const Value& value, bool is_writable);

  // The results will end up in `destinations`, and go straight there if they
  // can. In a loop's body, those hold the first parameters to begin with.
  void WriteResultsTo(const std::vector<Value>& destinations,
                      bool is_loop_body);
  void FinishResults();

  // A large splat is made anew each time, which takes less memory.
  Value Read(Tensor x);

  // Memory for one of the step's outputs.
  Value Allocate(Tensor output, const Step& step);

  // The same, but holding what `input` holds: its own memory, or else a copy.
  Value TakeOver(Tensor output, Tensor input, const Step& step);

  void Alias(Tensor output, Tensor input, int64_t first_element);

  // Call it after each step.
  void Release(const Step& step);

  // Writes a splat, or copies any other value.
  void Assign(Tensor x, const Value& destination);

 private:
  struct Storage {
    Value value;
    bool is_writable;
    int reads_left = 0;
    bool is_destination = false;
  };

  struct Location {
    Storage* storage;
    int64_t offset;
  };

  Value Put(Tensor x, Location location);
  bool IsFreeFor(const Storage& storage, const Step& step) const;
  const Location* Find(Tensor x) const;
  Value Constant(Tensor x);

  ProgramBuilder& builder_;
  const Graph& graph_;
  std::deque<Storage> storages_;
  std::vector<Storage*> destinations_;
  absl::flat_hash_map<Tensor, int> reads_;
  absl::flat_hash_map<Tensor, Location> locations_;
  // The value whose memory each one would take, if it could.
  absl::flat_hash_map<Tensor, Tensor> predecessors_;
  absl::flat_hash_map<Tensor, Storage*> wishes_;
  absl::flat_hash_map<Tensor, Value> constants_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_EMIT_MEMORY_H_
