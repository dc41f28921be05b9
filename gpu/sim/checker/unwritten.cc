#include "sluice/gpu/sim/checker/unwritten.h"

#include <algorithm>
#include <vector>

#include "sluice/gpu/sim/checker/intervals.h"

namespace sluice::sim {

std::vector<Interval> Unwritten::Resolve() const {
  std::vector<Interval> parts = certain;
  for (const auto& [bytes, doubt] : doubts) {
    auto left = std::ranges::upper_bound(
        *doubt.leftover, bytes.begin - doubt.origin, {}, &Interval::end);
    for (; left != doubt.leftover->end(); ++left) {
      const Interval part = bytes.Intersect(
          {left->begin + doubt.origin, left->end + doubt.origin});
      if (part.empty()) break;
      parts.push_back(part);
    }
  }
  std::ranges::sort(parts, {}, &Interval::begin);
  return parts;
}

}  // namespace sluice::sim
