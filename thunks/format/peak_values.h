// Finds the values that fill a program's temporary memory.
//
// A program keeps no list of them, since they are only slices of an arena. So
// they are recovered from the thunks: a value lives from the thunk that writes
// it to the last one that reads any of its bytes.

#ifndef SLUICE_THUNKS_FORMAT_PEAK_VALUES_H_
#define SLUICE_THUNKS_FORMAT_PEAK_VALUES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/shape.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

// It points into the program.
struct PeakValues {
  // The values of one shape that thunks of one name compute.
  struct Group {
    std::string_view writer;
    Shape shape;
    int64_t count = 0;

    double bytes() const {
      return static_cast<double>(count) *
             static_cast<double>(shape.byte_size());
    }
  };

  const Thunk* at = nullptr;  // During which the most bytes are alive, if any.
  std::vector<Group> groups;  // The largest first.
};

PeakValues FindPeakValues(const ProgramBody& program, MemoryKind kind);

// Whether the program's parameters have labels, as those from JAX do.
bool HasLabels(const ProgramBody& program);

// What the author of such a program can do about its memory.
inline constexpr std::string_view kAdviceOnMemory =
    "To run a JAX step in less device memory, try "
    "sluice.offload.fit(step, device_memory=...) in place of jax.jit(step).";

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_PEAK_VALUES_H_
