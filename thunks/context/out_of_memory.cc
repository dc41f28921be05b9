#include "sluice/thunks/context/out_of_memory.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/memory/memory_census.h"
#include "sluice/thunks/format/peak_values.h"
#include "sluice/thunks/format/thunk.h"

namespace sluice::internal {
namespace {

constexpr size_t kMostValues = 3;

struct Occupant {
  std::string text;
  size_t bytes;
};
using Occupants = std::vector<Occupant>;

// A result goes by its label, or else by the first thunk that writes it.
void AddResults(const ProgramBody& program, MemoryKind kind, Occupants& all) {
  absl::flat_hash_map<const Allocation*, std::string_view> writers;
  ForEachThunk(program.thunks, [&](Thunk& thunk, const ThunkEffects& effects) {
    for (const ShapedSlice* slice : effects.writes) {
      writers.try_emplace(slice->allocation, thunk.info().name);
    }
    return absl::OkStatus();
  }).IgnoreError();
  for (const auto& [name, allocation, label] : program.results) {
    if (allocation->memory != kind || allocation->donatable) continue;
    const Shape& shape = allocation->shape;
    all.push_back({label.empty() ? absl::StrCat(shape, " from '",
                                                writers[allocation], "'")
                                 : absl::StrCat(label, " ", shape),
                   shape.byte_size()});
  }
}

Occupants NewValues(const ProgramBody& program, MemoryKind kind) {
  Occupants all;
  AddResults(program, kind, all);
  for (const auto& [writer, shape, count] :
       FindPeakValues(program, kind).groups) {
    all.push_back({absl::StrCat(count > 1 ? absl::StrCat(count, " of ") : "",
                                shape, " from '", writer, "'"),
                   count * shape.byte_size()});
  }
  return all;
}

std::string AboveAll(Occupants all) {
  std::ranges::stable_sort(all, std::greater(), &Occupant::bytes);
  all.resize(std::min(all.size(), kMostValues));
  std::string text;
  for (const Occupant& occupant : all) {
    if (occupant.bytes == 0) break;
    absl::StrAppend(&text, text.empty() ? ", above all " : ", ", occupant.text,
                    " (", FormatBytes(occupant.bytes), ")");
  }
  return text;
}

// Only the user's own names are worth the space.
std::string LabelledArguments(const ProgramBody& program, MemoryKind kind) {
  Occupants all;
  size_t bytes = 0;
  for (const Allocation* in : program.parameters) {
    if (in->memory != kind) continue;
    all.push_back({absl::StrCat(in->shown_name(), " ", in->shape),
                   in->shape.byte_size()});
    bytes += all.back().bytes;
  }
  if (bytes == 0 || !HasLabels(program)) return "";
  return absl::StrCat(", beside ", FormatBytes(bytes), " of arguments",
                      AboveAll(all));
}

}  // namespace

absl::Status ExplainOutOfMemory(const absl::Status& error,
                                const ProgramBody& program, MemoryKind kind) {
  if (!absl::IsResourceExhausted(error)) return error;
  absl::Status explained = InContext(
      error, "program '", program.name, "' needs ",
      FormatBytes(program.NewBytes(kind)), " for its results and temporaries",
      AboveAll(NewValues(program, kind)), LabelledArguments(program, kind));
  if (kind != MemoryKind::kDevice || !HasLabels(program)) return explained;
  return {explained.code(),
          absl::StrCat(explained.message(), "\n", kAdviceOnMemory)};
}

}  // namespace sluice::internal
