// Runs the instructions that touch memory.

#ifndef SLUICE_GPU_SIM_PTX_RUN_MEMORY_UNIT_H_
#define SLUICE_GPU_SIM_PTX_RUN_MEMORY_UNIT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sluice/gpu/sim/ptx/code/instruction.h"
#include "sluice/gpu/sim/ptx/run/access_checker.h"
#include "sluice/gpu/sim/ptx/run/address_map.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

// Some lanes of a warp at one instruction.
struct Issue {
  template <typename T>
  T* operand(int index) const {
    return frame.OperandOf<T>(instruction, index);
  }
  const Access& access(int index = 0) const {
    return frame.function->accesses[instruction.detail + index];
  }

  Warp& warp;
  Frame& frame;
  const Instruction& instruction;
  Lanes lanes;
};

class MemoryUnit {
 public:
  explicit MemoryUnit(LaunchState& state)
      : state_(state), map_(state), checker_(state, map_) {}

  void Load(const Issue& issue);
  void Store(const Issue& issue);
  void Atomic(const Issue& issue);

  void LoadMatrix(const Issue& issue);
  void StoreMatrix(const Issue& issue);

  // The bytes move at once, but nothing may touch them until they are waited
  // for.
  void CopyAsync(const Issue& issue);
  void WaitForCopies(const Issue& issue);

  // Reads up to 8 bytes at a generic address, for `printf`.
  uint64_t Peek(const Issue& issue, int lane, uint64_t address, int bytes);

  std::vector<std::vector<ByteRange>> FindUnwritten() {
    return checker_.FindUnwritten();
  }

 private:
  // Locates the lanes' addresses, counts them and starts to check them.
  void Prepare(const Issue& issue, int operand, const Access& access,
               Lanes lanes, int kind);
  void Read(const Issue& issue, int operand, const Access& access, Lanes lanes);
  void ReadUsedElements(const Issue& issue);
  void Write(const Issue& issue, const Access& access, Lanes lanes,
             const LaneBytes& values, int kind = 0);
  void ReadPart(const Issue& issue, int lane, int bytes, std::byte* to);

  LaunchState& state_;
  AddressMap map_;
  AccessChecker checker_;
  Targets targets_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_MEMORY_UNIT_H_
