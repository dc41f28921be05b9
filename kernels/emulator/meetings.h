// Which threads of a block wait at a barrier or a warp operation, and which can
// run. As on a GPU, nobody waits for a thread that has returned.

#ifndef SLUICE_KERNELS_EMULATOR_MEETINGS_H_
#define SLUICE_KERNELS_EMULATOR_MEETINGS_H_

#include <array>
#include <cstdint>
#include <string>

#include "sluice/kernels/emulator/block_abi.h"

namespace sluice::code {

class Meetings {
 public:
  static constexpr unsigned kMaxThreads = 1024;

  // Threads before `running` have returned, and those after it are ready.
  void Reset(unsigned running, unsigned count);

  // False if the request can never be met.
  bool Arrive(const sluice_cuda::Request& request);
  void Leave(unsigned thread);

  bool all_left() const { return live_ == 0; }
  bool any_ready() const { return next_ready_ != end_ready_; }
  unsigned TakeReady() { return ready_[next_ready_++ % kMaxThreads]; }

  // What a thread that is ready again got at its meeting.
  uint64_t result(unsigned thread) const { return results_[thread]; }

  // Why Arrive failed, or why no thread is ready.
  std::string Explain(const sluice_cuda::Request& refused) const;
  std::string ExplainStall() const;

 private:
  static constexpr unsigned kLanes = 32;

  struct Warp {
    uint32_t live = 0;
    uint32_t waiting = 0;  // At a warp operation.
  };

  void Wake(unsigned thread, uint64_t result);
  void TryBarrier();
  void TryWarp(unsigned thread);

  unsigned live_ = 0;
  std::array<Warp, kMaxThreads / kLanes> warps_;
  std::array<sluice_cuda::Request, kMaxThreads> requests_;
  std::array<uint64_t, kMaxThreads> results_;

  std::array<uint16_t, kMaxThreads> at_barrier_;
  unsigned barrier_count_ = 0;
  unsigned barrier_votes_ = 0;

  std::array<uint16_t, kMaxThreads> ready_;  // A ring.
  unsigned next_ready_ = 0;
  unsigned end_ready_ = 0;
};

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_MEETINGS_H_
