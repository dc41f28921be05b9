// What the history keeps in a cell of a shadow.

#ifndef SLUICE_GPU_SIM_PTX_MEMORY_RECORD_H_
#define SLUICE_GPU_SIM_PTX_MEMORY_RECORD_H_

#include <cstddef>

#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/memory/shadow.h"

namespace sluice::sim::ptx {

// A record is an event's index and a lane, or else a marked index of Writers.
inline constexpr int kLaneBits = 5;
inline constexpr Record kWritersMark = Record{1} << 31;
inline constexpr size_t kMostEvents = kWritersMark >> kLaneBits;

constexpr size_t EventOf(Record record) { return record >> kLaneBits; }
constexpr int LaneOf(Record record) { return record & (kWarpSize - 1); }
constexpr bool IsWriters(Record record) { return record >= kWritersMark; }
constexpr Record WithLane(Record record, int lane) {
  return record - LaneOf(record) + lane;
}

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_MEMORY_RECORD_H_
