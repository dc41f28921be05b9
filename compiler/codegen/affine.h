// Sums of multiples of variables. Indices are kept in this form wherever they
// can be, since it shows a schedule which elements are neighbours.

#ifndef SLUICE_COMPILER_CODEGEN_AFFINE_H_
#define SLUICE_COMPILER_CODEGEN_AFFINE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sluice::compiler {

// One bit for each of a kernel's loops.
using LoopSet = uint64_t;
inline LoopSet OnlyLoop(int loop) { return LoopSet{1} << loop; }

// Two more things that a value can vary with: the part of a reduction or a scan
// that is being computed, and the totals of earlier passes.
inline constexpr LoopSet kOnPart = LoopSet{1} << 62;
inline constexpr LoopSet kOnTotals = LoopSet{1} << 63;

// Text that is valid as C++ and as CUDA, and what it depends on.
struct Expression {
  // Takes on the dependencies of a part of the text.
  void DependOn(const Expression& part);

  std::string text;
  LoopSet loops = 0;
  std::vector<int> uses;  // The statements whose variables it names.
};

// A constant, plus multiples of variables whose ranges are known.
class Affine {
 public:
  static constexpr int kNoLoop = -1;

  Affine(int64_t constant = 0) : constant_(constant) {}  // Implicit.

  // A variable from 0 to `most`, which may be the counter of a loop.
  Affine(const Expression& variable, int64_t most, int loop = kNoLoop);

  Affine operator+(const Affine& other) const;
  Affine operator*(int64_t factor) const;

  int64_t least() const;
  int64_t most() const { return -(*this * -1).least(); }
  Expression ToExpression() const;

  // The factor of the loop's counter, and the sum without that term.
  int64_t StrideAlong(int loop) const;
  Affine Without(int loop) const;

  // The largest number that it is known to be a multiple of, or 0 if it is 0.
  int64_t Divisor() const;

  // Whether all its variables are the counters of loops.
  bool IsOfCounters() const;

 private:
  friend class IndexMath;

  struct Term {
    int64_t factor;
    int64_t most;
    Expression variable;
    int loop;
  };

  int64_t constant_ = 0;
  std::map<std::string, Term> terms_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_AFFINE_H_
