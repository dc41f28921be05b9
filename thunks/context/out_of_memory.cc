#include "sluice/thunks/context/out_of_memory.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/memory/memory_census.h"
#include "sluice/thunks/format/thunk.h"

namespace sluice::internal {
namespace {

constexpr size_t kMostValues = 3;

struct Written {
  const ShapedSlice* slice;
  const Thunk* writer;
};

// Values that share bytes are never alive together, so only the largest of them
// is listed.
std::vector<Written> LargestValues(const ProgramBody& program,
                                   MemoryKind kind) {
  std::vector<Written> all;
  ForEachThunk(program.thunks, [&](Thunk& thunk, const ThunkEffects& effects) {
    for (const ShapedSlice* slice : effects.writes) {
      if (slice->memory() == kind && slice->size() > 0 &&
          slice->allocation->kind != Allocation::Kind::kParameter) {
        all.push_back({slice, &thunk});
      }
    }
    return absl::OkStatus();
  }).IgnoreError();
  std::ranges::stable_sort(all, std::greater(), [](const Written& value) {
    return value.slice->size();
  });
  std::vector<Written> largest;
  for (const Written& value : all) {
    if (largest.size() == kMostValues) break;
    if (std::ranges::none_of(largest, [&](const Written& larger) {
          return larger.slice->Overlaps(*value.slice);
        })) {
      largest.push_back(value);
    }
  }
  return largest;
}

}  // namespace

absl::Status ExplainOutOfMemory(const absl::Status& error,
                                const ProgramBody& program, MemoryKind kind) {
  if (!absl::IsResourceExhausted(error)) return error;
  std::string values;
  for (const auto& [slice, writer] : LargestValues(program, kind)) {
    absl::StrAppend(&values, values.empty() ? ", above all " : ", ",
                    slice->shape, " from '", writer->info().name, "' (",
                    FormatBytes(slice->size()), ")");
  }
  return InContext(error, "program '", program.name, "' needs ",
                   FormatBytes(program.NewBytes(kind)),
                   " for its results and temporaries", values);
}

}  // namespace sluice::internal
