// Fits a nested program to the memory of the host call that runs it.
//
// A run normally allocates its results. Here each result becomes a donatable
// parameter instead, so that the runner can donate the call's own result
// memory. Where that memory also holds an argument, the two become one
// parameter, provided that the program has finished with the argument by the
// time that it writes the result. Otherwise the result stays a result, and the
// runner copies it at the end.

#ifndef SLUICE_CLIENT_NESTED_BINDING_H_
#define SLUICE_CLIENT_NESTED_BINDING_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/thunks/format/thunk.h"
#include "sluice/thunks/program.h"

namespace sluice::internal {

struct NestedBinding {
  // The call's operands that one parameter stands for. It has at least one.
  struct Parameter {
    std::optional<size_t> argument;  // What it holds at the start.
    std::optional<size_t> result;    // What it holds at the end.
  };

  Program program;
  std::vector<Parameter> parameters;
  std::vector<size_t> results;  // The call's result for each of the program's.
};

absl::StatusOr<NestedBinding> BindNested(
    const Program& program, absl::Span<const SharedOperand> shared);

}  // namespace sluice::internal

#endif  // SLUICE_CLIENT_NESTED_BINDING_H_
