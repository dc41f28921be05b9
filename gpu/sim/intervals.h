#ifndef SLUICE_GPU_SIM_INTERVALS_H_
#define SLUICE_GPU_SIM_INTERVALS_H_

#include "sluice/runtime/base/interval_map.h"  // IWYU pragma: export

namespace sluice::sim {

using internal::Interval;
using internal::IntervalMap;
using internal::IntervalSet;
using internal::Present;

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_INTERVALS_H_
