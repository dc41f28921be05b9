// Orders each key's code with its position, and then gathers the keys and the
// values. The scratch holds two arrays of those pairs.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "sluice/cpu/library/library.h"
#include "sluice/cpu/library/parallel.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/runtime/ops/array_op_math.h"

namespace sluice::cpu {
namespace {

using internal::ArrayOpConfig;
using internal::ArrayOperands;
using internal::ThreadPool;

constexpr double kKeysPerPart = 1 << 15;
constexpr int kMaxParts = 32;

// Below this many keys for each byte of a key, counting costs more than
// comparing.
constexpr int64_t kRadixThreshold = 16;

#pragma pack(push, 4)
template <typename Code>
struct Item {
  Code code;
  uint32_t position;
};
#pragma pack(pop)

// Moves the items to `to`, ordered stably by one byte of their codes. If that
// byte is the same in all, it returns false instead.
template <typename Code>
bool RadixPass(const Item<Code>* from, Item<Code>* to, int64_t length,
               int shift, const Parts& parts, ThreadPool* pool) {
  std::array<std::array<uint32_t, 256>, kMaxParts> places;
  parts.Run(pool, [&, shift](int64_t part, int64_t begin, int64_t end) {
    std::array<uint32_t, 256> counts{};
    for (int64_t i = begin; i < end; ++i) ++counts[from[i].code >> shift & 255];
    places[part] = counts;
  });
  uint32_t next = 0;
  for (int digit = 0; digit < 256; ++digit) {
    const uint32_t start = next;
    for (int64_t part = 0; part < parts.count(); ++part) {
      next += std::exchange(places[part][digit], next);
    }
    if (next - start == length) return false;
  }
  parts.Run(pool, [&, shift](int64_t part, int64_t begin, int64_t end) {
    std::array<uint32_t, 256> place = places[part];
    for (int64_t i = begin; i < end; ++i) {
      to[place[from[i].code >> shift & 255]++] = from[i];
    }
  });
  return true;
}

// `first` is the position of the row's first key.
template <typename Code>
void SortRow(const ArrayOpConfig& config, const ArrayOperands& operands,
             int64_t first, Item<Code>* items, Item<Code>* spare,
             ThreadPool* pool) {
  const int64_t length = config.length;
  const int width = config.format.width;
  const Parts parts(length, length / kKeysPerPart,
                    std::min(kMaxParts, ThreadsOf(pool)));
  parts.Run(pool, [=](int64_t, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const uint64_t key = internal::LoadBits(operands.input, width, first + i);
      items[i] = {static_cast<Code>(internal::SortCode(key, config.format,
                                                       config.descending)),
                  static_cast<uint32_t>(first + i)};
    }
  });
  if (length < kRadixThreshold * width) {
    std::sort(items, items + length, [](Item<Code> a, Item<Code> b) {
      return a.code != b.code ? a.code < b.code : a.position < b.position;
    });
  } else {
    for (int shift = 0; shift < 8 * width; shift += 8) {
      if (RadixPass(items, spare, length, shift, parts, pool)) {
        std::swap(items, spare);
      }
    }
  }
  parts.Run(pool, [=](int64_t, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const uint32_t from = items[i].position;
      internal::MoveElement(operands.output, first + i, operands.input, from,
                            width);
      if (config.value_width == 0) continue;
      internal::MoveElement(operands.second_output, first + i,
                            operands.second_input, from, config.value_width);
    }
  });
}

template <typename Code>
void SortAs(const ArrayOpConfig& config, const ArrayOperands& operands,
            ThreadPool* pool) {
  auto* const scratch = reinterpret_cast<Item<Code>*>(internal::RoundUp(
      reinterpret_cast<uintptr_t>(operands.scratch), internal::kCacheLine));
  const int64_t length = config.length;
  const Parts parts(config.rows, config.input_count() / kKeysPerPart,
                    4 * ThreadsOf(pool));
  parts.Run(pool, [&](int64_t, int64_t begin, int64_t end) {
    // All of a part's rows use the same scratch, which so stays in the cache.
    Item<Code>* const items = scratch + 2 * begin * length;
    for (int64_t row = begin; row < end; ++row) {
      SortRow(config, operands, row * length, items, items + length,
              config.rows < ThreadsOf(pool) ? pool : nullptr);
    }
  });
}

}  // namespace

void Sort(const ArrayOpConfig& config, const ArrayOperands& operands,
          ThreadPool* pool) {
  if (config.only_for_gpu) {
    const int64_t count = config.input_count();
    std::fill_n(static_cast<char*>(operands.output),
                count * config.format.width, 0);
    std::fill_n(static_cast<char*>(operands.second_output),
                count * config.value_width, 0);
    return;
  }
  if (config.format.width <= 4) return SortAs<uint32_t>(config, operands, pool);
  SortAs<uint64_t>(config, operands, pool);
}

}  // namespace sluice::cpu
