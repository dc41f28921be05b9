// Picks the blocks to run, and scales up what they count.

#ifndef SLUICE_GPU_SIM_PTX_RUN_SAMPLING_H_
#define SLUICE_GPU_SIM_PTX_RUN_SAMPLING_H_

#include <cstdint>

#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim::ptx {

class BlockSampler {
 public:
  // Blocks that may wait for each other are run in ascending order, as on a
  // GPU.
  BlockSampler(const Launch& launch, bool may_wait);

  // Blocks that are spread out run one at a time. The first often has work of
  // its own and the last is often partly empty, so those two stand only for
  // themselves.
  bool spreads() const { return stride_ != 0; }

  bool has_next() const { return started_ < total_; }
  bool has_enough(const Counts& counts) const;
  uint64_t Next(const Counts& counts);

  Counts Scaled(const Counts& counts) const;

 private:
  const int64_t budget_;
  const uint64_t total_;
  uint64_t stride_ = 0;
  uint64_t started_ = 0;
  uint64_t position_ = 0;
  Counts of_end_blocks_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_SAMPLING_H_
