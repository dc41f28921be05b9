// Makes up arrays of any element type, and compares them.

#ifndef SLUICE_CLIENT_CHECK_VALUES_H_
#define SLUICE_CLIENT_CHECK_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sluice/runtime/literal.h"
#include "sluice/runtime/shape.h"
#include "sluice/thunks/program.h"

namespace sluice::check {

// A row-major array at the shape's bounds, which depends on `seed` alone.
// Floats have either sign and a magnitude from 1/16 up to 1. Integers are from
// 1 to 3, so that they can divide and can index.
absl::StatusOr<Literal> GenerateValues(const Shape& shape, uint64_t seed);

// The same for a parameter of a program.
absl::StatusOr<Literal> GenerateInput(const Program& program, size_t index);

// Says how two row-major arrays differ, unless it is only by rounding. NaN
// equals NaN.
std::optional<std::string> DescribeDifference(const Literal& simulated,
                                              const Literal& cpu);

}  // namespace sluice::check

#endif  // SLUICE_CLIENT_CHECK_VALUES_H_
