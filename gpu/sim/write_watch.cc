#include "sluice/gpu/sim/write_watch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/allocation.h"
#include "sluice/gpu/sim/block.h"
#include "sluice/gpu/sim/heap.h"
#include "sluice/gpu/sim/intervals.h"
#include "sluice/runtime/base/memory_observer.h"

namespace sluice::sim {
namespace {

constexpr int64_t kBeside = Block::kMargin;
constexpr int64_t kReadOnlyEnd = 2048;

}  // namespace

WriteWatch::WriteWatch(Heap& heap, absl::Span<const void* const> operands,
                       absl::Span<const internal::MemoryAccess> declared) {
  struct Watched {
    const Allocation* allocation = nullptr;
    IntervalSet bytes;
  };
  std::map<int64_t, Watched> watched;  // By allocation id.

  // Calls `change` with the set that covers a pointer, and its offset there.
  const auto at = [&](const void* pointer, auto change) {
    const Allocation* allocation = heap.Find(pointer);
    if (allocation == nullptr || allocation->pinned) return;
    Watched& entry = watched[allocation->id];
    entry.allocation = allocation;
    change(entry.bytes, allocation->OffsetOf(pointer));
  };

  for (const void* operand : operands) {
    at(operand, [](IntervalSet& bytes, int64_t begin) {
      bytes.Assign({begin, begin + kBeside}, {});
    });
  }
  for (const internal::MemoryAccess& access : declared) {
    const auto size = static_cast<int64_t>(access.size);
    const int64_t inside = access.writes ? 0 : std::min(size, kReadOnlyEnd);
    at(access.data, [&](IntervalSet& bytes, int64_t begin) {
      bytes.Assign({begin - kBeside, begin + inside}, {});
      bytes.Assign({begin + size - inside, begin + size + kBeside}, {});
    });
  }
  for (const internal::MemoryAccess& access : declared) {
    if (!access.writes) continue;
    at(access.data, [&](IntervalSet& bytes, int64_t begin) {
      bytes.Erase({begin, begin + static_cast<int64_t>(access.size)});
    });
  }

  for (const auto& [id, entry] : watched) {
    const auto& block = entry.allocation->block;
    entry.bytes.ForEach(block->extent(), [&](Interval bytes, Present) {
      if (!windows_.empty() && windows_.back().block == block &&
          windows_.back().bytes.end == bytes.begin) {
        windows_.back().bytes.end = bytes.end;
      } else {
        windows_.push_back({block, bytes});
      }
    });
  }
}

absl::Span<const std::byte> WriteWatch::Run(
    absl::FunctionRef<void()> kernel) const {
  std::vector<std::byte> before;
  for (const auto& [block, bytes] : windows_) {
    before.insert(before.end(), block->data() + bytes.begin,
                  block->data() + bytes.end);
  }
  kernel();
  const std::byte* old = before.data();
  for (const auto& [block, bytes] : windows_) {
    const std::byte* now = block->data() + bytes.begin;
    if (std::memcmp(now, old, bytes.size()) != 0) {
      Interval changed = {0, bytes.size()};
      while (now[changed.begin] == old[changed.begin]) ++changed.begin;
      while (now[changed.end - 1] == old[changed.end - 1]) --changed.end;
      return {now + changed.begin, static_cast<size_t>(changed.size())};
    }
    old += bytes.size();
  }
  return {};
}

}  // namespace sluice::sim
