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

double WorkOf(Function function) {
  using enum Function;
  switch (function) {
    case kDivide:
    case kSqrt:
    case kRsqrt:
      return 2;
    case kExp:
    case kExpm1:
    case kLog:
    case kLog1p:
    case kTanh:
      return 16;
    // These call the C library, which keeps a loop from vectorising.
    case kAtan2:
    case kCbrt:
    case kCos:
    case kPower:
    case kRemainder:
    case kSin:
    case kTan:
      return 128;
    default:
      return 1;
  }
}

}  // namespace sluice::compiler
