#include "sluice/compiler/ir/function.h"

#include <string_view>

namespace sluice::compiler {
namespace {

struct Description {
  std::string_view name;
  int arity;
};

constexpr Description kDescriptions[] = {
#define SLUICE_DESCRIPTION(name, arity) {#name, arity},
    SLUICE_COMPILER_FUNCTIONS(SLUICE_DESCRIPTION)
#undef SLUICE_DESCRIPTION
};

}  // namespace

std::string_view NameOf(Function function) {
  return kDescriptions[static_cast<int>(function)].name;
}

int ArityOf(Function function) {
  return kDescriptions[static_cast<int>(function)].arity;
}

bool IsMonoid(Function function) {
  using enum Function;
  return function == kAdd || function == kMultiply || function == kMaximum ||
         function == kMinimum || function == kAnd || function == kOr ||
         function == kXor;
}

}  // namespace sluice::compiler
