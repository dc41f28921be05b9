#include "sluice/compiler/codegen/affine.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "sluice/compiler/base/refusal.h"

namespace sluice::compiler {

void Expression::DependOn(const Expression& part) {
  loops |= part.loops;
  uses.insert(uses.end(), part.uses.begin(), part.uses.end());
}

Affine::Affine(const Expression& variable, int64_t most, int loop) {
  if (most > 0) terms_[variable.text] = {1, most, variable, loop};
}

Affine Affine::operator+(const Affine& other) const {
  Affine sum = *this;
  sum.constant_ += other.constant_;
  for (const auto& [name, term] : other.terms_) {
    const auto [found, is_new] = sum.terms_.emplace(name, term);
    if (!is_new) found->second.factor += term.factor;
    if (found->second.factor == 0) sum.terms_.erase(found);
  }
  return sum;
}

Affine Affine::operator*(int64_t factor) const {
  if (factor == 0) return 0;
  Affine product = *this;
  product.constant_ = Times(constant_, factor);
  for (auto& [name, term] : product.terms_)
    term.factor = Times(term.factor, factor);
  return product;
}

int64_t Affine::least() const {
  int64_t least = constant_;
  for (const auto& [name, term] : terms_) {
    least += std::min<int64_t>(0, Times(term.factor, term.most));
  }
  return least;
}

Expression Affine::ToExpression() const {
  Expression sum;
  if (constant_ != 0 || terms_.empty()) sum.text = absl::StrCat(constant_);
  for (const auto& [name, term] : terms_) {
    absl::StrAppend(&sum.text, sum.text.empty() ? "" : " + ", name);
    if (term.factor != 1) absl::StrAppend(&sum.text, " * ", term.factor);
    sum.DependOn(term.variable);
  }
  return sum;
}

int64_t Affine::StrideAlong(int loop) const {
  for (const auto& [name, term] : terms_) {
    if (term.loop == loop) return term.factor;
  }
  return 0;
}

Affine Affine::Without(int loop) const {
  Affine rest = *this;
  std::erase_if(rest.terms_,
                [&](const auto& entry) { return entry.second.loop == loop; });
  return rest;
}

int64_t Affine::Divisor() const {
  int64_t divisor = std::gcd(constant_, 0);
  for (const auto& [name, term] : terms_)
    divisor = std::gcd(divisor, term.factor);
  return divisor;
}

bool Affine::IsOfCounters() const {
  return std::ranges::none_of(
      terms_, [](const auto& entry) { return entry.second.loop == kNoLoop; });
}

}  // namespace sluice::compiler
