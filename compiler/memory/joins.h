// Finds the parts of joins that can be made in their final places.
//
// A join that takes over a parameter overwrites it part by part, while the rest
// is still being read. So a part may go there only once the bytes under it have
// no reader left, other than the instruction that makes it in place.

#ifndef SLUICE_COMPILER_MEMORY_JOINS_H_
#define SLUICE_COMPILER_MEMORY_JOINS_H_

#include <cstdint>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

struct PlaceInJoin {
  Tensor join;
  int64_t offset;  // In bytes.
};

using JoinedParts = absl::flat_hash_map<Tensor, PlaceInJoin>;

// Its inputs, without the donor.
std::span<const Tensor> PartsOfJoin(const Instruction& join);

// The joins must come after all other instructions that read anything.
JoinedParts FindPartsToMakeInPlace(const Instructions& instructions);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_MEMORY_JOINS_H_
