// What the offload planner decided, and what it expects of a run.

#ifndef SLUICE_COMPILER_FIT_REPORT_H_
#define SLUICE_COMPILER_FIT_REPORT_H_

#include <vector>

#include "sluice/thunks/timing/machine.h"
#include "sluice/thunks/timing/prediction.h"

namespace sluice {

struct FitReport {
  // The bytes of some values that one run moves, or computes in another way.
  struct Traffic {
    double uploaded = 0;
    double downloaded = 0;
    double made_on_host = 0;
    double recomputed = 0;

    void Add(const Traffic& other, double times = 1) {
      uploaded += times * other.uploaded;
      downloaded += times * other.downloaded;
      made_on_host += times * other.made_on_host;
      recomputed += times * other.recomputed;
    }
  };

  // The program's ports say where each of these lies.
  std::vector<Traffic> parameters;
  std::vector<Traffic> results;

  // The values in between: those that an update reads, and all others.
  Traffic gradients;
  Traffic activations;

  double unplanned_device_bytes = 0;  // What a run would take with no plan.
  bool is_left_alone = false;

  double planning_seconds = 0;

  Machine machine;
  Prediction prediction;
};

}  // namespace sluice

#endif  // SLUICE_COMPILER_FIT_REPORT_H_
