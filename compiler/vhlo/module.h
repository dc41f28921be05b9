// Reads MLIR bytecode, version 6, into a tree of operations.
//
// It knows the container, not what any operation means. It does see to it that
// every operand is defined before its use, and in scope.

#ifndef SLUICE_COMPILER_VHLO_MODULE_H_
#define SLUICE_COMPILER_VHLO_MODULE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/compiler/vhlo/attribute.h"

namespace sluice::compiler::vhlo {

// Values are numbered across the whole module.
using ValueId = int;

struct Operation;

// A region with its one block.
struct Region {
  std::vector<ValueId> arguments;
  std::vector<Attribute> argument_locations;  // Each may be null.
  std::vector<Operation> operations;
};

struct Operation {
  std::string_view dialect;
  std::string_view name;  // "add_v1".
  Attribute location;
  Attribute extras;  // A dictionary of what any operation may carry.
  // For VHLO, the operation's own attributes in alphabetical order.
  std::vector<Attribute> properties;
  std::vector<ValueId> operands;
  std::vector<ValueId> results;
  std::vector<Region> regions;

  // The name that users know, such as "stablehlo.add".
  std::string PublicName() const;
};

// A module points into its bytecode, which must outlive it.
struct Module {
  std::unique_ptr<Tables> tables;
  std::vector<Type> types;                           // By ValueId.
  std::vector<std::vector<const Operation*>> users;  // By ValueId.
  std::string_view name;
  Operation root;  // builtin.module, with one region.
};

Module ReadModule(std::string_view bytecode);

}  // namespace sluice::compiler::vhlo

#endif  // SLUICE_COMPILER_VHLO_MODULE_H_
