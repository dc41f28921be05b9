#ifndef SLUICE_GPU_SIM_SCHEDULE_FAULT_PLAN_H_
#define SLUICE_GPU_SIM_SCHEDULE_FAULT_PLAN_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {

// Counts driver calls, and says which of them suffer an injected fault.
class FaultPlan {
 public:
  void Inject(int64_t kth_call_from_now, Fault fault);
  void Inject(std::string_view call_name, Fault fault);

  // Counts a call. Its name must outlive the plan.
  std::optional<Fault> OnCall(std::string_view name);

  bool fired() const { return fired_; }
  int64_t call_count() const { return call_count_; }
  int64_t call_count(std::string_view name) const;

 private:
  struct Planned {
    int64_t call_number = 0;  // With a name, 0.
    std::string call_name;
    Fault fault = Fault::kOutOfMemory;
  };

  std::vector<Planned> planned_;
  bool fired_ = false;
  int64_t call_count_ = 0;
  std::map<std::string_view, int64_t> counts_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_SCHEDULE_FAULT_PLAN_H_
