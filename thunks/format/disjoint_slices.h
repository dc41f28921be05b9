// Finds which of many slices, such as a thunk's outputs, another overlaps.

#ifndef SLUICE_THUNKS_FORMAT_DISJOINT_SLICES_H_
#define SLUICE_THUNKS_FORMAT_DISJOINT_SLICES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "sluice/thunks/format/allocation.h"

namespace sluice::internal {

class DisjointSlices {
 public:
  // No two of them overlap, and they outlive this object.
  explicit DisjointSlices(const std::vector<ShapedSlice>& slices) {
    for (const ShapedSlice& slice : slices) {
      if (slice.size() > 0) sorted_.push_back(&slice);
    }
    std::ranges::sort(sorted_, {}, EndOf);
  }

  // The first that overlaps `slice`, or null.
  const ShapedSlice* Overlapping(const ShapedSlice& slice) const {
    const auto found = std::ranges::upper_bound(
        sorted_,
        Position(reinterpret_cast<uintptr_t>(slice.allocation), slice.offset),
        {}, EndOf);
    return found != sorted_.end() && (*found)->Overlaps(slice) ? *found
                                                               : nullptr;
  }

 private:
  using Position = std::pair<uintptr_t, size_t>;

  static Position EndOf(const ShapedSlice* slice) {
    return {reinterpret_cast<uintptr_t>(slice->allocation),
            slice->offset + slice->size()};
  }

  std::vector<const ShapedSlice*> sorted_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_DISJOINT_SLICES_H_
