#include "sluice/gpu/sim/ptx/run/sampling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>

namespace sluice::sim::ptx {
namespace {

// However long each takes.
constexpr uint64_t kFewestSampledBlocks = 4;

// The first and the last.
constexpr uint64_t kEndBlocks = 2;

// A count that would be larger is given as this.
constexpr double kLargestCount = 1e18;

}  // namespace

BlockSampler::BlockSampler(const Launch& launch, bool may_wait)
    : budget_(launch.sample_instructions),
      total_(uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2]) {
  if (budget_ <= 0 || may_wait || total_ <= kFewestSampledBlocks) return;
  // Steps of the golden section spread evenly, whenever they are stopped.
  stride_ = static_cast<uint64_t>(static_cast<double>(total_ - kEndBlocks) /
                                  std::numbers::phi);
  while (std::gcd(stride_, total_ - kEndBlocks) != 1) ++stride_;
}

bool BlockSampler::has_enough(const Counts& counts) const {
  return budget_ > 0 && counts.warp_instructions >= budget_ &&
         started_ >= kFewestSampledBlocks;
}

uint64_t BlockSampler::Next(const Counts& counts) {
  ++started_;
  if (!spreads()) return started_ - 1;
  if (started_ <= kEndBlocks) return started_ == 1 ? 0 : total_ - 1;
  if (started_ == kEndBlocks + 1) of_end_blocks_ = counts;
  position_ = (position_ + stride_) % (total_ - kEndBlocks);
  return 1 + position_;
}

Counts BlockSampler::Scaled(const Counts& counts) const {
  Counts scaled = counts;
  scaled.blocks_run = static_cast<int64_t>(started_);
  if (started_ == total_) return scaled;
  const uint64_t apart = spreads() ? kEndBlocks : 0;
  const double factor = static_cast<double>(total_ - apart) /
                        static_cast<double>(started_ - apart);
  for (int64_t Counts::* const field :
       {&Counts::warp_instructions, &Counts::thread_instructions,
        &Counts::branches, &Counts::divergent_branches,
        &Counts::load_sector_bytes, &Counts::store_sector_bytes,
        &Counts::shared_requests, &Counts::bank_conflicts}) {
    const auto sampled =
        static_cast<double>(counts.*field - of_end_blocks_.*field);
    scaled.*field = of_end_blocks_.*field +
                    std::llround(std::min(sampled * factor, kLargestCount));
  }
  return scaled;
}

}  // namespace sluice::sim::ptx
