#include "sluice/gpu/sim/schedule/fault_plan.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {

void FaultPlan::Inject(int64_t kth_call_from_now, Fault fault) {
  const int64_t k = std::min(kth_call_from_now,
                             std::numeric_limits<int64_t>::max() - call_count_);
  planned_.push_back({.call_number = call_count_ + k, .fault = fault});
  fired_ = false;
}

void FaultPlan::Inject(std::string_view call_name, Fault fault) {
  planned_.push_back({.call_name = std::string(call_name), .fault = fault});
  fired_ = false;
}

std::optional<Fault> FaultPlan::OnCall(std::string_view name) {
  ++call_count_;
  ++counts_[name];
  const auto due = std::ranges::find_if(planned_, [&](const Planned& planned) {
    return planned.call_number == call_count_ || planned.call_name == name;
  });
  if (due == planned_.end()) return std::nullopt;
  const Fault fault = due->fault;
  planned_.erase(due);
  fired_ = true;
  return fault;
}

int64_t FaultPlan::call_count(std::string_view name) const {
  const auto found = counts_.find(name);
  return found == counts_.end() ? 0 : found->second;
}

}  // namespace sluice::sim
