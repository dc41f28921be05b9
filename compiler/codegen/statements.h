// The statements of a nest of loops, as they are being written.
//
// Each is hoisted to the outermost level that has all that it depends on.
// Asking twice for the same value gives the same variable.

#ifndef SLUICE_COMPILER_CODEGEN_STATEMENTS_H_
#define SLUICE_COMPILER_CODEGEN_STATEMENTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

namespace sluice::compiler {

struct Expression {
  std::string text;
  int level = 0;  // The innermost loop that it depends on; 0 for none.
};

class Statements {
 public:
  using Maker = absl::FunctionRef<Expression()>;

  explicit Statements(int levels) : levels_(levels), scopes_(1) {}

  // Returns a variable that holds `value`.
  Expression Define(std::string_view type, const Expression& value);

  // Calls `make` unless a value is already in scope under `key`.
  Expression Once(const std::string& key, Maker make);

  // Writes an if and an else, so only the chosen side's statements run. An
  // empty condition is true.
  Expression Choose(std::string_view type, const Expression& condition,
                    Maker if_true, Maker if_false);

  const std::vector<std::string>& levels() const { return levels_; }

 private:
  struct Scope {
    absl::flat_hash_map<std::string, Expression> known;
    std::string text;  // The outermost scope uses `levels_` instead.
    int level = 0;     // The deepest level that any statement in it needs.
  };

  void Add(int level, const std::string& text);

  std::vector<std::string> levels_;
  std::vector<Scope> scopes_;
  int variables_ = 0;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_STATEMENTS_H_
