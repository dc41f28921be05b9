// One decoded function.

#ifndef SLUICE_GPU_SIM_PTX_CODE_FUNCTION_H_
#define SLUICE_GPU_SIM_PTX_CODE_FUNCTION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/code/instruction.h"

namespace sluice::sim::ptx {

// Global and constant memory have the host's addresses. The other spaces, and
// code, appear as generic addresses where no host memory can be.
inline constexpr uint64_t kSharedWindow = uint64_t{0x51} << 56;
inline constexpr uint64_t kLocalWindow = uint64_t{0x52} << 56;
inline constexpr uint64_t kFunctionWindow = uint64_t{0x53} << 56;

// What CUDA allows a thread.
inline constexpr uint32_t kMostLocalBytes = 512 << 10;

enum class Width : uint8_t { kPredicate, k32, k64 };

constexpr Width WidthOf(Type type) {
  if (type == Type::kPred) return Width::kPredicate;
  return BytesOf(type) >= 8 ? Width::k64 : Width::k32;
}

// A register whose value is set before the function starts, and stays.
struct Preset {
  // Each comment says what `value` is.
  enum class Kind : uint8_t {
    kConstant,
    kVariable,          // An offset into the module's variables.
    kShared,            // An index into Function::shared.
    kParameterAddress,  // An offset into the kernel's parameters.
    kParameter,         // The same. The register holds what is there.
    kCoin,              // Which toss of the seed's this predicate is.
    // From here on, they change from one warp or call to the next.
    kLocal,    // An offset into the frame's local memory.
    kSpecial,  // A Special.
  };

  Kind kind = Kind::kConstant;
  Type type = Type::kB32;
  uint64_t value = 0;
  uint32_t offset = 0;  // Of the register.
};

struct SharedVariable {
  std::string_view name;  // Its address in the text tells variables apart.
  uint64_t bytes = 0;
  uint32_t alignment = 1;
  bool is_dynamic = false;
  bool is_reserved = false;  // It is the system's, and not the kernel's own.
};

// The source of the PTX from one line on.
struct SourceLine {
  int ptx_line = 0;
  uint64_t file = 0;
  int line = 0;
};

struct Function {
  std::string_view name;

  // Every branch goes forward, except to the head of a loop, and a loop's exits
  // come after all of it. So lanes that diverge meet again if those that are
  // furthest behind always run first.
  std::vector<Instruction> code;

  std::vector<uint32_t> offsets;  // Of operands, within the registers.
  std::vector<uint32_t> targets;
  std::vector<Access> accesses;
  std::vector<Call> calls;
  std::vector<Preset> presets;

  std::vector<Slot> parameters;  // A kernel has neither of these.
  std::vector<Slot> results;
  uint32_t register_bytes = 0;
  uint32_t local_bytes = 0;
  uint32_t local_alignment = 16;
  std::vector<SharedVariable> shared;

  std::vector<uint32_t> origins;  // Offsets of a kernel's 64-bit parameters.
  std::vector<SourceLine> sources;
};

constexpr uint64_t AlignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_FUNCTION_H_
