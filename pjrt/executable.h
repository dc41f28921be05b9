// The handles of compiled programs.

#ifndef SLUICE_PJRT_EXECUTABLE_H_
#define SLUICE_PJRT_EXECUTABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "sluice/compiler/compiler.h"
#include "sluice/pjrt/handles.h"

namespace sluice::pjrt {

// The names of some ports' memory kinds, in the arrays that PJRT wants.
struct MemoryKinds {
  explicit MemoryKinds(const std::vector<Program::Port>& ports);

  std::vector<const char*> names;
  std::vector<size_t> sizes;
};

// A compiled program, and what PJRT asks about it. Immutable.
struct Compilation {
  Compilation(CompiledProgram compiled, int device, std::string plan);

  const Program program;
  const std::vector<int64_t> channels;  // As in CompiledProgram.
  const bool has_effects;
  const int device;
  const std::string fingerprint;
  const std::string outline;

  // The offload planner's report or nothing, and the same as a property.
  const std::string plan;
  const PJRT_NamedValue plan_property;

  // The results, in the arrays that PJRT wants.
  std::vector<PJRT_Buffer_Type> types;
  std::vector<size_t> ranks;
  std::vector<int64_t> dimensions;

  const MemoryKinds parameter_memories;
  const MemoryKinds result_memories;
};

}  // namespace sluice::pjrt

struct PJRT_Executable {
  const std::shared_ptr<const sluice::pjrt::Compilation> compilation;
};

struct PJRT_LoadedExecutable {
 public:
  struct Contents {
    std::shared_ptr<const sluice::pjrt::Compilation> compilation;
    sluice::Ref<sluice::Executable> executable;
  };

  PJRT_LoadedExecutable(Contents contents, PJRT_Device* device)
      : device(device),
        contents_(std::make_shared<Contents>(std::move(contents))) {}

  // Fails once the executable is deleted.
  absl::StatusOr<std::shared_ptr<const Contents>> Get() const;

  // Runs in flight keep what they need.
  void Delete();

  PJRT_Device* const device;
  PJRT_LogicalDeviceIds logical_device = {.replica = 0, .partition = 0};

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Contents> contents_;
};

#endif  // SLUICE_PJRT_EXECUTABLE_H_
