// Predicts the time of a program, without running any of its code.

#ifndef SLUICE_THUNKS_TIMING_PREDICT_H_
#define SLUICE_THUNKS_TIMING_PREDICT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "sluice/thunks/program.h"
#include "sluice/thunks/timing/machine.h"
#include "sluice/thunks/timing/prediction.h"

namespace sluice {

struct PredictOptions {
  // How many trips each loop makes that ends when its condition says so.
  int64_t trips = 1;
  bool timeline = false;
};

// The run is one of many: its kernels are compiled, its memory comes from the
// pools, and its donatable arguments are donated. OUT_OF_RANGE if it would take
// Prediction::kForever.
absl::StatusOr<Prediction> Predict(const Program& program,
                                   const Machine& machine,
                                   const PredictOptions& options = {});

}  // namespace sluice

#endif  // SLUICE_THUNKS_TIMING_PREDICT_H_
