#include "sluice/compiler/fit/profile.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <numeric>

namespace sluice::compiler {

MemoryProfile::MemoryProfile(int steps)
    : steps_(steps), nodes_(2 * std::bit_ceil(static_cast<size_t>(steps))) {}

void MemoryProfile::Add(Span span, double bytes) {
  if (span.begin < span.end) Add(span, bytes, 1, {0, steps_});
}

double MemoryProfile::Peak(Span span) const {
  return span.begin < span.end ? Peak(span, 1, {0, steps_}) : 0;
}

void MemoryProfile::Add(Span span, double bytes, int node, Span covered) {
  if (span.end <= covered.begin || covered.end <= span.begin) return;
  TreeNode& own = nodes_[node];
  if (span.begin <= covered.begin && covered.end <= span.end) {
    own.added += bytes;
    own.peak += bytes;
    return;
  }
  const int middle = std::midpoint(covered.begin, covered.end);
  const int left = 2 * node;
  Add(span, bytes, left, {covered.begin, middle});
  Add(span, bytes, left + 1, {middle, covered.end});
  own.peak = own.added + std::max(nodes_[left].peak, nodes_[left + 1].peak);
}

double MemoryProfile::Peak(Span span, int node, Span covered) const {
  if (span.end <= covered.begin || covered.end <= span.begin) {
    return -std::numeric_limits<double>::infinity();
  }
  if (span.begin <= covered.begin && covered.end <= span.end) {
    return nodes_[node].peak;
  }
  const int middle = std::midpoint(covered.begin, covered.end);
  return nodes_[node].added +
         std::max(Peak(span, 2 * node, {covered.begin, middle}),
                  Peak(span, 2 * node + 1, {middle, covered.end}));
}

}  // namespace sluice::compiler
