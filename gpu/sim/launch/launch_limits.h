// What every GPU from sm_75 on allows a launch.

#ifndef SLUICE_GPU_SIM_LAUNCH_LAUNCH_LIMITS_H_
#define SLUICE_GPU_SIM_LAUNCH_LAUNCH_LIMITS_H_

#include <algorithm>
#include <cstdint>

namespace sluice::sim {

inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr unsigned kMaxBlockZ = 64;
inline constexpr unsigned kMaxGridX = 0x7fffffff;
inline constexpr unsigned kMaxGridYZ = 65535;
inline constexpr unsigned kMaxSharedBytes = 48 << 10;

// What an H100 allows a function that asks for more.
inline constexpr unsigned kMaxOptInSharedBytes = 227 << 10;

inline constexpr int kMultiprocessors = 132;
inline constexpr int kMaxResidentThreads = 2048;  // Of each.

// How many blocks one of an H100's multiprocessors can hold at once. Registers
// may allow fewer, but only ptxas knows how many a kernel needs.
constexpr int ResidentBlocks(int64_t threads, int64_t shared_bytes) {
  constexpr int64_t kMostBlocks = 32;
  constexpr int64_t kReserved = 1 << 10;  // Of shared memory, for each block.
  const int64_t warps = (threads + 31) / 32;
  return static_cast<int>(std::min(
      {kMostBlocks, kMaxResidentThreads / 32 / warps,
       (kMaxOptInSharedBytes + kReserved) / (shared_bytes + kReserved)}));
}

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_LAUNCH_LIMITS_H_
