// A function while it is decoded, with as many registers as it likes and its
// code in the order of the text, and the passes that finish it.

#ifndef SLUICE_GPU_SIM_PTX_CODE_DRAFT_H_
#define SLUICE_GPU_SIM_PTX_CODE_DRAFT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "sluice/gpu/sim/ptx/code/function.h"
#include "sluice/gpu/sim/ptx/code/instruction.h"

namespace sluice::sim::ptx {

using RegisterId = uint32_t;
inline constexpr RegisterId kAlwaysTrue = 0;

struct Draft {
  struct Register {
    Width width = Width::k32;
    std::optional<Preset> preset;
    bool is_temporary = false;  // No lane reads it without writing it first.
    uint32_t writes = 0;        // By the steps so far.
  };

  struct Use {
    RegisterId id = 0;
    bool writes = false;
  };

  // How a result comes from the sources, if it is an address.
  enum class Flow : uint8_t {
    kUnknown,
    kSum,        // Of the sources, or a copy of the only one.
    kLastAdded,  // As by `mad`.
    kChoice,     // One of the first two.
  };

  struct Step {
    Instruction instruction;
    RegisterId guard = kAlwaysTrue;
    absl::InlinedVector<Use, 4> uses;
    Flow flow = Flow::kUnknown;
    bool starts_block = false;
  };

  Function function;  // Its targets are indices into `steps`.
  std::vector<Register> registers;
  std::vector<RegisterId> passed;  // Parameters and results in registers.
  std::vector<Step> steps;
};

// Finds which of a kernel's parameters each address comes from. That lets an
// overrun of one argument be seen even where it lands in another.
void TraceOrigins(Draft& draft);

// Notes what each step's results are, and which strong accesses are observed.
void DescribeResults(Draft& draft, RegisterId carry);

// Makes strong each load whose value a `cas` compares with memory. The usual
// loop of `cas` takes its first guess from a plain load, in NVIDIA's headers
// and in LLVM's output alike, and a stale guess only costs it another round.
void StrengthenGuesses(Draft& draft);

// Puts the steps in the order that Function::code promises, drops those that
// nothing reaches, and marks where each basic block starts.
void LayOut(Draft& draft);

// Gives each register its place, and makes the code. A register that lives in
// one basic block shares its place with others, which keeps a warp's registers
// in the processor's cache.
void PlaceRegisters(Draft& draft);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_DRAFT_H_
