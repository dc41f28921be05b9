// One launch of a kernel that a program carries.

#ifndef SLUICE_RUNTIME_OPS_LAUNCH_CONFIG_H_
#define SLUICE_RUNTIME_OPS_LAUNCH_CONFIG_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "sluice/runtime/element_type.h"
#include "sluice/runtime/kernel_code.h"

namespace sluice::internal {

// Shared by all the launches of a program that name it.
struct KernelModule {
  struct Digest {
    std::once_flag once;
    std::string text;
  };

  std::string name;
  KernelCode code;
  // Of `code`. The first launch to be prepared computes it for the rest.
  std::shared_ptr<Digest> digest = std::make_shared<Digest>();
};

struct LaunchParameter {
  enum class Kind : uint8_t { kInput, kOutput, kUpdate, kScalar };

  bool is_slice() const { return kind != Kind::kScalar; }
  // Of what the kernel is passed: a pointer, or the scalar.
  size_t passed_size() const { return is_slice() ? sizeof(void*) : size; }

  Kind kind = Kind::kScalar;
  ElementType type = ElementType::kToken;
  size_t size = 0;    // Of the slice or the scalar, in bytes.
  uint64_t bits = 0;  // A scalar's bytes come first in it.
};

// The operands are the slices among the parameters, in order.
struct LaunchConfig {
  static constexpr size_t kMaxParameters = 256;
  static constexpr int64_t kMaxBlockThreads = 1024;
  static constexpr int64_t kMaxSharedBytes = 256 << 10;

  int64_t block_count() const { return grid[0] * grid[1] * grid[2]; }
  int64_t block_threads() const { return block[0] * block[1] * block[2]; }

  std::shared_ptr<const KernelModule> module;
  std::string function;
  std::vector<LaunchParameter> parameters;
  // Within CUDA's limits, on every backend.
  std::array<int64_t, 3> grid = {1, 1, 1};
  std::array<int64_t, 3> block = {1, 1, 1};
  int64_t shared_bytes = 0;
  double cost = 0;  // 0 for unknown.
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_LAUNCH_CONFIG_H_
