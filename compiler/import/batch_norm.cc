// Lowers batch normalisation. It is written to be short, not fast.

#include <cstdint>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// Statistics of each feature, over all other axes.
class Features {
 public:
  explicit Features(const Site& site)
      : x_(site[0]),
        axis_(site.Integer("feature_index")),
        epsilon_(ScalarLike(x_, site.Attribute("epsilon").AsReal())) {
    Require(IsReal(x_.type()), "it takes only real numbers");
  }

  Tensor Spread(Tensor each) const {
    return Broadcast(each, x_.dims(), {axis_});
  }
  Tensor Sum(Tensor all) const {
    return Reduce(Function::kAdd, all, OtherAxes(x_.rank(), {axis_}));
  }
  Tensor Mean(Tensor all) const {
    return Sum(all) /
           ScalarLike(all,
                      Product(Pick(x_.dims(), OtherAxes(x_.rank(), {axis_}))));
  }
  Tensor Unscale(Tensor all, Tensor variance) const {
    return all * Spread(Map(Function::kRsqrt, {variance + epsilon_}));
  }
  Tensor Normalised(Tensor mean, Tensor variance) const {
    return Unscale(x_ - Spread(mean), variance);
  }

 private:
  Tensor x_;
  int64_t axis_;
  Tensor epsilon_;
};

Tensors BatchNormInference(const Site& site) {
  const Features f(site);
  return {f.Normalised(site[3], site[4]) * f.Spread(site[1]) +
          f.Spread(site[2])};
}

Tensors BatchNormTraining(const Site& site) {
  const Features f(site);
  const Tensor mean = f.Mean(site[0]);
  const Tensor centred = site[0] - f.Spread(mean);
  const Tensor variance = f.Mean(centred * centred);
  return {f.Normalised(mean, variance) * f.Spread(site[1]) + f.Spread(site[2]),
          mean, variance};
}

Tensors BatchNormGrad(const Site& site) {
  const Features f(site);
  const Tensor normalised = f.Normalised(site[2], site[3]);
  const Tensor gradient = site[4];
  const Tensor along = gradient * normalised;
  const Tensor rest = gradient - f.Spread(f.Mean(gradient)) -
                      normalised * f.Spread(f.Mean(along));
  return {f.Unscale(rest, site[3]) * f.Spread(site[1]), f.Sum(along),
          f.Sum(gradient)};
}

constexpr Lowering kBatchNormLowerings[] = {
    {"batch_norm_grad_v1", "epsilon feature_index", BatchNormGrad},
    {"batch_norm_inference_v1", "epsilon feature_index", BatchNormInference},
    {"batch_norm_training_v1", "epsilon feature_index", BatchNormTraining},
};

}  // namespace

absl::Span<const Lowering> BatchNormLowerings() { return kBatchNormLowerings; }

}  // namespace sluice::compiler
