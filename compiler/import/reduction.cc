// Lowers reductions and matrix products.

#include "sluice/compiler/import/reduction.h"

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "sluice/compiler/import/dot_algorithm.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/products.h"
#include "sluice/compiler/ir/reductions.h"

namespace sluice::compiler {
namespace {

Tensors DotGeneral(const Site& site) {
  const DotOptions options = {site.Integers("lhs_batching_dimensions"),
                              site.Integers("rhs_batching_dimensions"),
                              site.Integers("lhs_contracting_dimensions"),
                              site.Integers("rhs_contracting_dimensions"),
                              PrecisionOf(site)};
  return {NamesAlgorithm(site) ? DotByAlgorithm(site, options)
                               : Dot(site[0], site[1], site.type(), options)};
}

Tensors PlainDot(const Site& site) {
  return {Dot(site[0], site[1], site.type(),
              {{}, {}, {site[0].rank() - 1}, {0}, PrecisionOf(site)})};
}

Tensors ReduceAxes(const Site& site) {
  const size_t count = site.shapes.size();
  return Reduce(site.Subgraph(0), site.Operands(0, count),
                site.Operands(count, 2 * count), site.Integers("dimensions"));
}

constexpr Lowering kReductionLowerings[] = {
    {"dot_general_v1",
     "lhs_batching_dimensions lhs_contracting_dimensions precision_config "
     "rhs_batching_dimensions rhs_contracting_dimensions",
     DotGeneral},
    {"dot_general_v2",
     "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions "
     "lhs_component_count lhs_contracting_dimensions lhs_precision_type "
     "num_primitive_operations precision_config rhs_batching_dimensions "
     "rhs_component_count rhs_contracting_dimensions rhs_precision_type",
     DotGeneral},
    {"dot_v1", "precision_config", PlainDot},
    {"reduce_v1", "dimensions", ReduceAxes},
};

}  // namespace

GemmPrecision PrecisionOf(const Site& site) {
  constexpr int64_t kHighest = 2;
  for (const auto& precision : site.Attribute("precision_config").AsList()) {
    if (precision.AsInteger() == kHighest) return GemmPrecision::kFull;
  }
  return GemmPrecision::kTf32;
}

absl::Span<const Lowering> ReductionLowerings() { return kReductionLowerings; }

}  // namespace sluice::compiler
