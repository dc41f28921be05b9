#include "sluice/compiler/import/dot_algorithm.h"

#include <cstdint>
#include <optional>
#include <string_view>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

std::string_view TypeName(vhlo::Type type) {
  return type.is_tf32() ? "tf32" : ElementTypeName(type.AsElement());
}

// A tf32 is kept in an f32, and has its range but fewer digits.
Tensor RoundTo(vhlo::Type type, Tensor x) {
  if (!type.is_tf32()) return Convert(x, type.AsElement());
  return ReducePrecision(Convert(x, kF32),
                         {.exponent_bits = 8, .mantissa_bits = 10});
}

// Arrays of `type` that add up to about `x`: each has what the ones before it
// rounded away.
Tensors Split(Tensor x, vhlo::Type type, int64_t count) {
  Tensors parts = {RoundTo(type, x)};
  for (Tensor rest = Convert(x, kF32); std::ssize(parts) < count;) {
    rest = rest - Convert(parts.back(), kF32);
    parts.push_back(RoundTo(type, rest));
  }
  return parts;
}

}  // namespace

// Where there is no algorithm, each of its attributes is the type `none`.
bool NamesAlgorithm(const Site& site) {
  const vhlo::Attribute count = site.Attribute("num_primitive_operations");
  return count && count.is_integer();
}

Tensor DotByAlgorithm(const Site& site, DotOptions options) {
  const vhlo::Type left = site.Attribute("lhs_precision_type").AsType();
  const vhlo::Type right = site.Attribute("rhs_precision_type").AsType();
  const ElementType sums =
      site.Attribute("accumulation_type").AsType().AsElement();
  const int64_t products = site.Integer("num_primitive_operations");
  const int64_t parts = products == 1 ? 1 : products == 3 ? 2 : 3;

  const auto suits = [&](vhlo::Type type, std::string_view count_name) {
    const int64_t count = site.Integer(count_name);
    if (count != 1 && count != parts) return false;
    // Only these two have the range to hold the small parts of an f32.
    return type.is_tf32() || type.AsElement() == kBF16 ||
           (parts == 1 && IsReal(type.AsElement()));
  };
  if (!suits(left, "lhs_component_count") ||
      !suits(right, "rhs_component_count") || !IsReal(sums) ||
      (products != 1 && (sums != kF32 || !Contains({3, 6, 9}, products))) ||
      IsComplex(site[0].type()) || IsComplex(site[1].type())) {
    Unsupported("the algorithm ", TypeName(left), "_", TypeName(right), "_",
                ElementTypeName(sums), "_x", products, " is not supported for ",
                ElementTypeName(site[0].type()));
  }

  options.precision = left.is_tf32() && right.is_tf32() ? GemmPrecision::kTf32
                                                        : GemmPrecision::kFull;
  const Tensors a = Split(site[0], left, parts);
  const Tensors b = Split(site[1], right, parts);
  // The smallest products come first. All but the x9 leave the very smallest
  // out.
  std::optional<Tensor> correction;
  for (int64_t order = products == 9 ? 4 : parts - 1; order > 0; --order) {
    for (int64_t i = 0; i < parts; ++i) {
      if (order - i < 0 || order - i >= parts) continue;
      const Tensor term = Dot(a[i], b[order - i], sums, options);
      correction = correction ? *correction + term : term;
    }
  }
  Tensor total = Dot(a[0], b[0], sums, options);
  if (correction) {
    // The small parts of an infinite factor are NaN.
    total = Select(Map(Function::kIsFinite, {total}, kPred),
                   total + *correction, total);
  }
  return Convert(total, site.type());
}

}  // namespace sluice::compiler
