// The bytes that are claimed at each step. Each operation takes logarithmic
// time.

#ifndef SLUICE_COMPILER_FIT_PROFILE_H_
#define SLUICE_COMPILER_FIT_PROFILE_H_

#include <vector>

namespace sluice::compiler {

// Steps from `begin` up to, but not including, `end`.
struct Span {
  int begin = 0;
  int end = 0;
};

class MemoryProfile {
 public:
  explicit MemoryProfile(int steps);

  void Add(Span span, double bytes);

  // It is 0 for an empty span.
  double Peak(Span span) const;
  double Peak() const { return Peak({0, steps_}); }

 private:
  void Add(Span span, double bytes, int node, Span covered);
  double Peak(Span span, int node, Span covered) const;

  // A segment tree. A node's peak counts what was added to it and below it.
  struct TreeNode {
    double added = 0;
    double peak = 0;
  };

  int steps_;
  std::vector<TreeNode> nodes_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PROFILE_H_
