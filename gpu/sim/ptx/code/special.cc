#include "sluice/gpu/sim/ptx/code/special.h"

#include <array>
#include <optional>
#include <string_view>

#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

struct NamedSpecial {
  std::string_view name;
  SpecialRegister value;
  bool steps_by_axis = false;
};

// Every block is a cluster of its own.
constexpr auto kVectorSpecials = std::to_array<NamedSpecial>({
    {"%tid", {Special::kThreadX}, true},
    {"%ntid", {Special::kBlockSizeX}, true},
    {"%ctaid", {Special::kBlockX}, true},
    {"%nctaid", {Special::kGridSizeX}, true},
    {"%clusterid", {Special::kBlockX}, true},
    {"%nclusterid", {Special::kGridSizeX}, true},
    {"%cluster_ctaid", {Special::kZero}},
    {"%cluster_nctaid", {Special::kOne}},
});

constexpr auto kScalarSpecials = std::to_array<NamedSpecial>({
    {"%laneid", {Special::kLane}},
    {"%warpid", {Special::kWarp}},
    {"%nwarpid", {Special::kMostWarps}},
    {"%smid", {Special::kMultiprocessor}},
    {"%nsmid", {Special::kMultiprocessorCount}},
    {"%lanemask_eq", {Special::kLanesEqual}},
    {"%lanemask_lt", {Special::kLanesBelow}},
    {"%lanemask_le", {Special::kLanesUpTo}},
    {"%lanemask_gt", {Special::kLanesAbove}},
    {"%lanemask_ge", {Special::kLanesFrom}},
    {"%dynamic_smem_size", {Special::kDynamicSharedBytes}},
    {"%total_smem_size", {Special::kTotalSharedBytes}},
    {"%cluster_ctarank", {Special::kZero}},
    {"%cluster_nctarank", {Special::kOne}},
    {"%is_explicit_cluster", {Special::kZero, Type::kPred}},
    {"%clock", {Special::kClock}},
    {"%clock64", {Special::kClock, Type::kU64}},
    {"%globaltimer_lo", {Special::kClock}},
    {"%globaltimer", {Special::kClock, Type::kU64}},
});

constexpr auto kUnsupportedSpecials = std::to_array<std::string_view>(
    {"%pm", "%gridid", "%clock_hi", "%globaltimer_hi", "%reserved_smem_offset",
     "%aggr_smem_size", "%current_graph_exec"});

}  // namespace

std::optional<SpecialRegister> SpecialNamed(std::string_view name, int line) {
  for (const NamedSpecial& known : kScalarSpecials) {
    if (name == known.name) return known.value;
  }
  for (const NamedSpecial& known : kVectorSpecials) {
    if (!name.starts_with(known.name)) continue;
    const std::string_view axis = name.substr(known.name.size());
    if (axis != ".x" && axis != ".y" && axis != ".z") continue;
    const int step = known.steps_by_axis ? axis[1] - 'x' : 0;
    return SpecialRegister{
        static_cast<Special>(static_cast<int>(known.value.special) + step)};
  }
  // The driver uses these only for a cooperative launch.
  if (name.starts_with("%envreg")) return SpecialRegister{Special::kZero};
  for (const std::string_view prefix : kUnsupportedSpecials) {
    if (name.starts_with(prefix)) RefuseAsUnsupported(line, name);
  }
  return std::nullopt;
}

}  // namespace sluice::sim::ptx
