// The accumulators of one pass, as both targets keep them: an array of lanes
// for each total.
//
// A long sum is added up in blocks, the blocks' totals in blocks of their own,
// and so on. Its error then grows only with the logarithm of its length.

#ifndef SLUICE_COMPILER_CODEGEN_TOTALS_H_
#define SLUICE_COMPILER_CODEGEN_TOTALS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/scope.h"

namespace sluice::compiler {

// A loop over `lane`, whose iterations are independent.
std::string LaneLoop(std::string_view count, std::string_view statements,
                     bool is_short = false);

// A loop whose iterations go into the same totals.
struct SerialLoop {
  std::string Around(std::string_view statements) const;

  std::string counter;
  int64_t iterations;  // At most.
  std::string start;
  std::string end;
  int64_t step = 1;
  std::string pragma;
};

class Totals {
 public:
  // Each of the `lanes` gets at most `terms` terms.
  Totals(const LoopPass& pass, int64_t lanes, int64_t terms);

  // The statements of the initial values, which must be in scope for all of the
  // methods that follow.
  Scope::Ids Initials() const;
  std::string Declare() const;

  // Combines the iteration's terms into the totals of its lane.
  std::string AddTerms() const;

  // Wraps `statements`, which hold the loops that were wrapped before. The
  // first loop that would add too many terms in a row is cut into blocks.
  std::string Repeat(const SerialLoop& loop, std::string_view statements);

  // For a single loop that is to be unrolled: what ends the iteration with this
  // number, in place of Repeat.
  std::string EndIteration(std::string_view number) const;

  // Adds the finished blocks into the totals, at the end of the pass.
  std::string Collect() const;

  // Combines the totals of all lanes, pairwise, into the first lane.
  std::string FoldLanes() const;

  // Combines a further value into each total. In `format`, $0 stands for the
  // total's number.
  std::string Merge(std::string_view format) const;

  // Joins a copy of `format` for each total, in which $0 stands for its number,
  // $1 for its type and $2 for its initial value.
  std::string ForEach(std::string_view format) const;

  // Makes the results available to later statements, from the given lane.
  void Publish(Scope& scope, std::string_view lane) const;

 private:
  std::string Carry() const;
  std::string ForLevels(std::string_view statements) const;
  std::string TakeLevel() const;

  const LoopPass& pass_;
  const int64_t lanes_;
  // Level 0 adds up blocks, level 1 the totals of level 0, and so on, like the
  // digits of a counter. Earlier terms stay on the left of later ones. A short
  // sum has no level.
  int levels_ = 0;
  int64_t terms_in_a_row_ = 1;  // What the loops so far give each lane.
};

// A scan's running total is the array `carried`. A compensated sum also has
// `lost`, with what its additions have rounded away. These give the statements
// that declare them, that combine a value into them, and their combination with
// a value, all for the lane `at`.
std::string DeclareCarried(const Body::Scan& scan, int64_t lanes);
std::string AddToCarried(const Body::Scan& scan, std::string_view at,
                         std::string_view value);
std::string CarriedWith(const Body::Scan& scan, std::string_view at,
                        std::string_view value);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_TOTALS_H_
