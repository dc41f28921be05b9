#include "sluice/runtime/kernel.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"

namespace sluice {

absl::Status KernelCall::Expect(absl::Span<const Shape> expected_inputs,
                                absl::Span<const Shape> expected_outputs,
                                int scalar_count) const {
  if (expected_inputs != inputs || expected_outputs != outputs) {
    const auto text = [](absl::Span<const Shape> in,
                         absl::Span<const Shape> out) {
      return absl::StrCat("(", absl::StrJoin(in, ", "), ") -> (",
                          absl::StrJoin(out, ", "), ")");
    };
    return internal::InvalidArgument("expected ",
                                     text(expected_inputs, expected_outputs),
                                     ", but got ", text(inputs, outputs));
  }
  if (static_cast<int>(scalars.size()) != scalar_count) {
    return internal::InvalidArgument("expected ", scalar_count,
                                     " scalars, but got ", scalars.size());
  }
  return absl::OkStatus();
}

double KernelCall::real(int index) const {
  return std::visit([](auto value) { return static_cast<double>(value); },
                    scalars[index]);
}

KernelArgs internal::ArgsOf(const Kernel& kernel) {
  KernelArgs args{.count = kernel.count};
  std::ranges::copy(kernel.integers, args.integers);
  std::ranges::copy(kernel.reals, args.reals);
  return args;
}

}  // namespace sluice
