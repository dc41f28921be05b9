// How much one operation does, in terms that belong to no machine. The model of
// time, in thunks/timing/, turns that into seconds.
//
// Counts are doubles, so that their sums cannot overflow.

#ifndef SLUICE_THUNKS_FORMAT_WORK_H_
#define SLUICE_THUNKS_FORMAT_WORK_H_

#include <cstdint>
#include <optional>

#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::internal {

struct Work {
  enum class Kind : uint8_t {
    kKernel,
    kCopy,     // It moves what it reads to where it writes.
    kUnknown,  // It runs code that has not said what it does.
  };
  Kind kind = Kind::kKernel;

  double bytes = 0;       // That it reads, plus those that it writes.
  double operations = 0;  // Of arithmetic, counted in additions.

  // A matrix product has this in place of `operations`.
  std::optional<GemmConfig> product;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_WORK_H_
