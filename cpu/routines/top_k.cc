// Keeps the best keys of a row so far, and passes over each block of keys in
// which none beats the worst of those. In most rows that is nearly every block.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"
#include "sluice/cpu/routines/routines.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/runtime/ops/array_op_math.h"

namespace sluice::cpu {
namespace {

using internal::TopKConfig;

constexpr double kTopKeysPerPart = 1 << 16;
constexpr int64_t kKeysPerBlock = 32;

template <typename Bits>
struct Candidate {
  bool operator<(const Candidate& other) const {
    return (code < other.code) |
           ((code == other.code) & (position < other.position));
  }

  Bits code;  // The least comes first.
  int32_t position;
};

// Drops all but the best `count`, and returns the code of the worst of them.
template <typename Bits>
[[gnu::noinline]] Bits KeepBest(Candidate<Bits>* all, int64_t size,
                                int64_t count) {
  std::nth_element(all, all + count - 1, all + size);
  return all[count - 1].code;
}

// Leaves the best keys at the start of `best`, which has room for the whole
// row, in no order.
template <typename Bits>
void SelectFromRow(const TopKConfig config, const Bits* keys,
                   Candidate<Bits>* best) {
  const auto code_at = [&](int64_t i) {
    return internal::SortCode(keys[i], config.sort.format,
                              config.sort.descending);
  };
  const int64_t length = config.sort.length;
  const int64_t count = config.count;
  // Choosing takes a time in proportion to the candidates, so it waits until
  // about half of them can go.
  const int64_t most = 2 * count + 8;
  int64_t size = std::min(most, length);
  for (int32_t i = 0; i < size; ++i) best[i] = {code_at(i), i};
  Bits to_beat = std::numeric_limits<Bits>::max();
  for (int64_t begin = size; begin < length; begin += kKeysPerBlock) {
    if (size >= most) {
      to_beat = KeepBest(best, size, count);
      size = count;
    }
    for (; begin + kKeysPerBlock <= length; begin += kKeysPerBlock) {
      Bits least = to_beat;
#pragma GCC unroll 1
      for (int64_t i = 0; i < kKeysPerBlock; ++i) {
        least = std::min(least, code_at(begin + i));
      }
      if (least < to_beat) break;
    }
    // A later key loses a tie.
    for (int64_t i = begin; i < std::min(begin + kKeysPerBlock, length); ++i) {
      const Bits code = code_at(i);
      best[size] = {code, static_cast<int32_t>(i)};
      size += code < to_beat;
    }
  }
  KeepBest(best, size, count);
}

template <typename Bits>
void TopKAs(const TopKConfig& config, Processor on, void* const* operands) {
  const auto* const keys = static_cast<const Bits*>(operands[0]);
  auto* const chosen = static_cast<Bits*>(operands[1]);
  auto* const positions = static_cast<int32_t*>(operands[2]);
  auto* const scratch = reinterpret_cast<Candidate<Bits>*>(internal::RoundUp(
      reinterpret_cast<uintptr_t>(operands[3]), internal::kCacheLine));
  const int64_t length = config.sort.length;
  const int64_t count = config.count;
  const Parts parts(config.sort.rows,
                    config.sort.rows * (length + 100 * count) / kTopKeysPerPart,
                    4 * ThreadsOf(on.pool));
  parts.Run(on.pool, [&](int64_t, int64_t begin, int64_t end) {
    Candidate<Bits>* const best = scratch + begin * length;
    for (int64_t row = begin; row < end; ++row) {
      WithVectors<Bits>(on.level, [&]<typename> {
        SelectFromRow(config, keys + row * length, best);
      });
      std::sort(best, best + count);
      for (int64_t i = 0; i < count; ++i) {
        chosen[row * count + i] = keys[row * length + best[i].position];
        positions[row * count + i] = best[i].position;
      }
    }
  });
}

}  // namespace

HostRoutine PrepareOnHost(const TopKConfig& config, Processor on) {
  const int width = config.sort.format.width;
  auto* const run = width == 1   ? TopKAs<uint8_t>
                    : width == 2 ? TopKAs<uint16_t>
                    : width == 4 ? TopKAs<uint32_t>
                                 : TopKAs<uint64_t>;
  return [=](void* const* operands) { run(config, on, operands); };
}

}  // namespace sluice::cpu
