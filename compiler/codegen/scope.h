// Writes a body's statements out, in the places that a schedule chooses.
//
// A scope knows which variables are at hand at one point of the kernel's text.
// A schedule asks it for the statements that it wants there, and gets those and
// whatever they still need. For a nested block, it uses a copy.

#ifndef SLUICE_COMPILER_CODEGEN_SCOPE_H_
#define SLUICE_COMPILER_CODEGEN_SCOPE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/compiler/codegen/body.h"

namespace sluice::compiler {

class Scope {
 public:
  using Ids = std::vector<int>;

  explicit Scope(const Body& body)
      : statements_(&body.statements), states_(body.statements.size()) {}

  // The statements that Write would write, in order.
  Ids Needed(const Ids& roots) const;
  std::string Write(const Ids& roots);

  // Writes only those that vary with none of `loops`.
  std::string Hoist(const Ids& roots, LoopSet loops);

  // Those that vary with none of `loops`, but are used by one that does, and
  // that take enough work to be worth an array of their own.
  Ids WorthKeeping(const Ids& roots, LoopSet loops) const;

  // From here on, the statement's value is read from `place`. If it is a store,
  // its value goes there instead of to its array.
  void Redirect(int id, std::string place) {
    states_[id].place = std::move(place);
  }
  bool IsAtHand(int id) const {
    return states_[id].is_declared || !states_[id].place.empty();
  }

 private:
  struct State {
    bool is_declared = false;
    std::string place;
  };

  const std::vector<Statement>* statements_;
  std::vector<State> states_;
};

std::string VariableOf(int id);

// Returns `if (condition) { statements }`. An empty condition is true.
std::string If(std::string_view condition, std::string_view statements);

// One digit of a number that stands for several counters.
struct Counter {
  std::string name;
  int64_t extent;
  int64_t step = 1;  // The counter is this multiple of the digit.
};

// Declares the counters, of which the last changes fastest. The first is beyond
// its extent if the number is too large.
std::string TakeApart(std::string_view number,
                      const std::vector<Counter>& counters);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_SCOPE_H_
