// A kernel, with every function that it may call.

#ifndef SLUICE_GPU_SIM_PTX_CODE_KERNEL_H_
#define SLUICE_GPU_SIM_PTX_CODE_KERNEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/code/function.h"
#include "sluice/gpu/sim/ptx/code/module_scope.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim::ptx {

struct Kernel {
  struct PlacedShared {
    SharedVariable variable;
    uint32_t offset = 0;
    std::string source_name;
  };

  const ModuleScope* module = nullptr;
  const Function* entry = nullptr;
  Signature signature;

  // By their indices in the module.
  absl::flat_hash_map<uint64_t, const Function*> functions;
  // Why each of the others that a pointer may reach cannot run.
  absl::flat_hash_map<uint64_t, std::string> refusals;

  std::vector<PlacedShared> shared;  // The static ones, in ascending order.
  uint32_t dynamic_shared_offset = 0;
  absl::flat_hash_map<const char*, uint32_t> shared_offsets;  // By their names.

  // Whether it reads global memory in a way that could wait for another block.
  bool may_wait = false;
};

// Decodes a module's functions as they are needed, each once. Its methods may
// throw a Refusal.
class Linker {
 public:
  explicit Linker(const ModuleScope& module)
      : module_(module), functions_(module.text().functions.size()) {}

  // These take an index into the module's functions, of one with a body.
  const Function& Decoded(int index);
  Kernel Link(int index);

 private:
  std::vector<int> Reachable(int index, Kernel& kernel);

  const ModuleScope& module_;
  std::vector<std::unique_ptr<Function>> functions_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_KERNEL_H_
