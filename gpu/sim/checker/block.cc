#include "sluice/gpu/sim/checker/block.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "sluice/gpu/sim/checker/intervals.h"

namespace sluice::sim {
namespace {

constexpr std::byte kPoison{0xff};
constexpr int64_t kPoisonWholeUpTo = int64_t{64} << 20;
constexpr int64_t kPoisonedEnd = int64_t{64} << 10;

// Mapped pages cost nothing until touched, even under a sanitizer.
bool IsMapped(int64_t capacity) { return capacity > kPoisonWholeUpTo; }

}  // namespace

std::shared_ptr<Block> Block::Create(int64_t size) {
  const int64_t capacity = CapacityFor(size);
  const size_t total = capacity + 2 * kMargin;
  void* storage = IsMapped(capacity)
                      ? mmap(nullptr, total, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                      : std::aligned_alloc(kAlignment, total);
  if (storage == nullptr || storage == MAP_FAILED) return nullptr;
  std::shared_ptr<Block> block(
      new Block(static_cast<std::byte*>(storage), capacity));
  block->Poison({-kMargin, 0});
  block->Poison({0, capacity});
  block->Poison({capacity, capacity + kMargin});
  return block;
}

Block::~Block() {
  if (IsMapped(capacity_)) {
    munmap(storage_, extent().size());
  } else {
    std::free(storage_);
  }
}

void Block::Poison(Interval bytes) {
  const auto fill = [this](int64_t begin, int64_t size) {
    std::memset(data() + begin, static_cast<int>(kPoison), size);
  };
  if (bytes.size() <= kPoisonWholeUpTo) {
    fill(bytes.begin, bytes.size());
  } else {
    fill(bytes.begin, kPoisonedEnd);
    fill(bytes.end - kPoisonedEnd, kPoisonedEnd);
  }
}

bool Block::StartsWithPoison(Interval bytes) const {
  const std::byte* first = data() + bytes.begin;
  return std::all_of(first, first + std::min(bytes.size(), kAlignment),
                     [](std::byte value) { return value == kPoison; });
}

}  // namespace sluice::sim
