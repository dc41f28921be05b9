// Lowers Fourier transforms, as a call of the library for each axis.

#include <cstdint>
#include <iterator>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/routines.h"

namespace sluice::compiler {
namespace {

Tensors Fft(const Site& site) {
  using Kind = routine::Fft::Kind;
  // StableHLO numbers the kinds as the routine does.
  const int64_t number = site.Integer("fft_type");
  Require(number >= 0 && number <= static_cast<int64_t>(Kind::kToReal),
          "there is no such kind of transform");
  const auto kind = static_cast<Kind>(number);
  const Dims lengths = site.Integers("fft_length");
  Tensor x = site[0];
  Require(!lengths.empty() && std::ssize(lengths) <= x.rank(),
          "it needs from one length up to one for each axis");
  if (x.size() == 0 || site.shapes.at(0).element_count() == 0) {
    return {site.builder.Zeros(site.shapes.at(0))};
  }
  const auto transform = [&](Kind how, int64_t axis) {
    const int64_t length = how == Kind::kToReal ? lengths.back() : 0;
    x = CallRoutine(routine::Fft{how, axis, length}, {x})[0];
  };
  // Only the last axis changes between real and complex.
  const int64_t last = x.rank() - 1;
  const bool inverse = kind == Kind::kInverse || kind == Kind::kToReal;
  if (!inverse) transform(kind, last);
  for (const int64_t axis : Range(x.rank() - std::ssize(lengths), last)) {
    transform(inverse ? Kind::kInverse : Kind::kForward, axis);
  }
  if (inverse) transform(kind, last);
  return {x};
}

constexpr Lowering kFftLowerings[] = {
    {"fft_v1", "fft_length fft_type", Fft},
};

}  // namespace

absl::Span<const Lowering> FftLowerings() { return kFftLowerings; }

}  // namespace sluice::compiler
