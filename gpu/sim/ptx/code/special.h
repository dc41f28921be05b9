// The special registers, such as %tid.x.

#ifndef SLUICE_GPU_SIM_PTX_CODE_SPECIAL_H_
#define SLUICE_GPU_SIM_PTX_CODE_SPECIAL_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx {

// clang-format off
enum class Special : uint8_t {
  kThreadX, kThreadY, kThreadZ,
  kBlockSizeX, kBlockSizeY, kBlockSizeZ,
  kBlockX, kBlockY, kBlockZ,
  kGridSizeX, kGridSizeY, kGridSizeZ,
  kLane, kWarp, kMostWarps,
  kMultiprocessor, kMultiprocessorCount,
  kLanesEqual, kLanesBelow, kLanesUpTo, kLanesAbove, kLanesFrom,
  kDynamicSharedBytes, kTotalSharedBytes,
  kZero, kOne,
  kClock,
};
// clang-format on

struct SpecialRegister {
  Special special;
  Type type = Type::kU32;
};

// Refuses those that PTX has and the engine does not.
std::optional<SpecialRegister> SpecialNamed(std::string_view name, int line);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_SPECIAL_H_
