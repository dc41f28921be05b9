// What every GPU from sm_75 on allows a launch.

#ifndef SLUICE_GPU_SIM_LAUNCH_LAUNCH_LIMITS_H_
#define SLUICE_GPU_SIM_LAUNCH_LAUNCH_LIMITS_H_

namespace sluice::sim {

inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr unsigned kMaxBlockZ = 64;
inline constexpr unsigned kMaxGridX = 0x7fffffff;
inline constexpr unsigned kMaxGridYZ = 65535;
inline constexpr unsigned kMaxSharedBytes = 48 << 10;

// What an H100 allows a function that asks for more.
inline constexpr unsigned kMaxOptInSharedBytes = 227 << 10;

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_LAUNCH_LIMITS_H_
