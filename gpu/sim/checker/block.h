#ifndef SLUICE_GPU_SIM_CHECKER_BLOCK_H_
#define SLUICE_GPU_SIM_CHECKER_BLOCK_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "sluice/gpu/sim/checker/intervals.h"

namespace sluice::sim {

// Host memory that stands in for device or pinned memory. It has a margin on
// each side, where a small overrun does no harm and can be seen.
class Block {
 public:
  static constexpr int64_t kAlignment = 256;  // All that CUDA promises.
  static constexpr int64_t kMargin = kAlignment;

  static int64_t CapacityFor(int64_t size) {
    return (size + kAlignment - 1) / kAlignment * kAlignment;
  }

  // Returns a poisoned block, or null if the host is out of memory. Unless it
  // `poisons`, a block has zeros wherever it would have poison.
  static std::shared_ptr<Block> Create(int64_t size, bool poisons);

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  std::byte* data() const { return storage_ + kMargin; }
  int64_t capacity() const { return capacity_; }

  // The offsets from data() that exist, margins included.
  Interval extent() const { return {-kMargin, capacity_ + kMargin}; }

  // Fills with 0xff, which is NaN in every floating-point type. Of more than
  // 64 MiB only the ends are filled, so that unused pages cost nothing.
  void Poison(Interval bytes);

  // Whether the first few of these bytes hold poison.
  bool StartsWithPoison(Interval bytes) const;

 private:
  Block(std::byte* storage, int64_t capacity, bool poisons)
      : storage_(storage), capacity_(capacity), poisons_(poisons) {}

  std::byte* const storage_;
  const int64_t capacity_;
  const bool poisons_;
};

// Zeroes part of a block, and gives its whole pages back to the system.
void ZeroLazily(void* data, size_t size);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_BLOCK_H_
