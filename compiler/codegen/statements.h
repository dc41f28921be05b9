// What one iteration of a kernel does, as a flat list of typed statements.
//
// Statement N defines the variable `vN`, once, from earlier ones. None has a
// place yet: each says which loops it varies with, and a schedule puts it
// there. A choice between two sides guards the statements of each with a test.

#ifndef SLUICE_COMPILER_CODEGEN_STATEMENTS_H_
#define SLUICE_COMPILER_CODEGEN_STATEMENTS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "sluice/compiler/codegen/affine.h"

namespace sluice::compiler {

inline constexpr int kNoStatement = -1;

struct Statement {
  enum class Kind : uint8_t {
    kValue,  // Arithmetic.
    kTest,   // A condition that guards other statements.
    kLoad,
    kStore,
    kTotal,  // A result of a reduction or a scan, which the schedule supplies.
  };

  bool is_access() const { return kind == Kind::kLoad || kind == Kind::kStore; }
  // In memory, a pred may be any byte.
  std::string stored_type() const { return type == "bool" ? "u8" : type; }

  Kind kind = Kind::kValue;
  std::string type;
  int bytes = 0;  // The size of its value. It is 0 for an index or a test.
  // The value or, for an access, the element in memory. Its dependencies
  // include the guard.
  Expression expression;
  // If this test fails, it does not run, and its variable is zero.
  int guard = kNoStatement;

  double work = 0;        // As in WorkOf.
  double chain_work = 0;  // That of the longest chain that ends in it.
  int pass = 0;  // How many passes over the serial loops must come before it.

  // These describe an access.
  int argument = 0;  // The array's position among the kernel's arguments.
  std::string array;
  Affine address;
  int stored = kNoStatement;  // What a store writes.

  // A test changes only where one of these changes its sign, or where one of
  // the statements that it uses changes.
  std::vector<Affine> bounds;
};

class Statements {
 public:
  using Maker = absl::FunctionRef<Expression()>;

  Statements() : sides_(1) {}

  // These return the statement's variable. Only Add always makes a new one.
  Expression Add(Statement statement);
  Expression Define(const Statement& statement);
  Expression Define(std::string_view type, const Expression& value);

  // Calls `make` unless a value is already known under `key`.
  Expression Once(const std::string& key, Maker make);

  // Guards the statements that `make` adds with a test.
  Expression Under(Statement test, Maker make);

  // Defines `choice` as one side or the other. An empty test is true.
  Expression Choose(Statement choice, Statement test, Maker if_true,
                    Maker if_false);

  const std::vector<Statement>& list() const { return list_; }

 private:
  // One side of a choice, or the whole kernel.
  struct Side {
    Expression test;
    absl::flat_hash_map<std::string, Expression> known;
  };

  std::vector<Statement> list_;
  std::vector<Side> sides_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_STATEMENTS_H_
