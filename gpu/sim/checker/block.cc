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

std::shared_ptr<Block> Block::Create(int64_t size, bool poisons) {
  const int64_t capacity = CapacityFor(size);
  const size_t total = capacity + 2 * kMargin;
  void* storage = IsMapped(capacity)
                      ? mmap(nullptr, total, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                      : std::aligned_alloc(kAlignment, total);
  if (storage == nullptr || storage == MAP_FAILED) return nullptr;
  std::shared_ptr<Block> block(
      new Block(static_cast<std::byte*>(storage), capacity, poisons));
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
  if (!poisons_) {
    ZeroLazily(data() + bytes.begin, bytes.size());
    return;
  }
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

void ZeroLazily(void* data, size_t size) {
  constexpr size_t kChunk = size_t{64} << 10;  // A multiple of any page's size.
  auto* const begin = static_cast<std::byte*>(data);
  const size_t head = -reinterpret_cast<uintptr_t>(data) % kChunk;
  const size_t pages = size > head ? (size - head) / kChunk * kChunk : 0;
  if (pages > 0 && madvise(begin + head, pages, MADV_DONTNEED) == 0) {
    std::fill(begin, begin + head, std::byte{0});
    std::fill(begin + head + pages, begin + size, std::byte{0});
  } else {
    std::fill(begin, begin + size, std::byte{0});
  }
}

}  // namespace sluice::sim
