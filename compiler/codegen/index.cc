#include "sluice/compiler/codegen/index.h"

#include <cstdint>
#include <cstdlib>
#include <ranges>
#include <string>

#include "absl/strings/str_cat.h"

namespace sluice::compiler {

Affine Flatten(const Index& index) {
  Affine flat;
  for (const Digit& digit : index) flat = flat * digit.extent + digit.value;
  return flat;
}

IndexMath::Parts IndexMath::Separate(const Affine& x, int64_t divisor) {
  Parts parts = {0, x.constant_};
  for (auto [name, term] : x.terms_) {
    const bool divides = term.factor % divisor == 0;
    if (divides) term.factor /= divisor;
    (divides ? parts.quotient : parts.rest).terms_[name] = term;
  }
  const int64_t least = parts.rest.least();
  parts.quotient.constant_ = least / divisor - (least % divisor < 0 ? 1 : 0);
  parts.rest.constant_ -= parts.quotient.constant_ * divisor;
  return parts;
}

Affine IndexMath::Compute(const Affine& x, const char* operation,
                          int64_t divisor, int64_t most) {
  for (const auto& [name, term] : x.terms_) {
    const int64_t inner = divisor / std::abs(term.factor);
    if (!wanted_split_ && term.loop != Affine::kNoLoop &&
        divisor % term.factor == 0 && inner > 1 && inner <= term.most &&
        (term.most + 1) % inner == 0) {
      wanted_split_ = {term.loop, inner};
    }
  }
  Expression value = x.ToExpression();
  value.text =
      absl::StrCat("Natural(", value.text, ") ", operation, " ", divisor);
  return {statements_.Define("Index", value), most};
}

Affine IndexMath::Divide(const Affine& x, int64_t divisor) {
  const auto [quotient, rest] = Separate(x, divisor);
  if (rest.most() < divisor) return quotient;
  return quotient + Compute(rest, "/", divisor, rest.most() / divisor);
}

Affine IndexMath::Modulo(const Affine& x, int64_t divisor) {
  Affine rest = Separate(x, divisor).rest;
  if (rest.most() < divisor) return rest;
  return Compute(rest, "%", divisor, divisor - 1);
}

Affine IndexMath::Coordinate(const Index& index, const Dims& dims,
                             int64_t axis) {
  if (dims[axis] == 1) return 0;
  const int64_t stride = Product({dims.begin() + axis + 1, dims.end()});
  const int64_t period = stride * dims[axis];
  // Only the digits with place values from `low` up to `high` matter.
  int64_t low = 1;
  int64_t high = 1;
  Affine sum;
  for (const Digit& digit : std::views::reverse(index)) {
    if (high % period == 0) break;
    const int64_t next = high * digit.extent;
    if (stride % next == 0) {
      low = next;
    } else {
      sum = sum + digit.value * (high / low);
    }
    high = next;
  }
  const Affine quotient = Divide(sum, stride / low);
  return high > period ? Modulo(quotient, dims[axis]) : quotient;
}

}  // namespace sluice::compiler
