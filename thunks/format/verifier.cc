#include "sluice/thunks/format/verifier.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/format/async_checker.h"

namespace sluice::internal {
namespace {

using AllocationSet = absl::flat_hash_set<const Allocation*>;
using Kind = Allocation::Kind;

absl::Status CheckThunk(const Thunk& thunk, const ThunkEffects& effects,
                        AllocationSet& written) {
  for (const int stream :
       {thunk.info().stream, effects.other_stream.value_or(0)}) {
    if (stream < 0 || stream >= Device::kMaxComputeStreams) {
      return InvalidArgument("stream ", stream, " is not from 0 to ",
                             Device::kMaxComputeStreams - 1);
    }
  }
  std::vector<const ShapedSlice*> writes;
  for (const ShapedSlice* slice : effects.writes) {
    const Allocation& target = *slice->allocation;
    if (!target.is_writable()) {
      return InvalidArgument("it writes to '", target.name, "', which is ",
                             target.kind == Kind::kConstant
                                 ? "a constant"
                                 : "a parameter that is not donatable");
    }
    written.insert(&target);
    if (slice->size() > 0) writes.push_back(slice);
  }
  std::ranges::sort(writes, {}, [](const ShapedSlice* slice) {
    return std::pair(std::string_view(slice->allocation->name), slice->offset);
  });
  for (size_t i = 1; i < writes.size(); ++i) {
    if (writes[i - 1]->Overlaps(*writes[i])) {
      return InvalidArgument("it writes both ", *writes[i - 1], " and ",
                             *writes[i], ", which overlap");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckResults(const ProgramBody& program,
                          const AllocationSet& written) {
  absl::flat_hash_set<std::string_view> names;
  AllocationSet returned;
  for (const auto& [name, allocation, label] : program.results) {
    if (name.empty() || !names.insert(name).second) {
      return InvalidArgument("the result name '", name,
                             "' is empty or used twice");
    }
    const char* problem = nullptr;
    if (allocation->kind != Kind::kResult && !allocation->donatable) {
      problem = "is neither a RESULT nor a donatable parameter";
    } else if (!returned.insert(allocation).second) {
      problem = "is already another result";
    } else if (!allocation->donatable && !written.contains(allocation) &&
               allocation->shape.byte_size() > 0) {
      problem = "no thunk writes";
    }
    if (problem != nullptr) {
      return InvalidArgument("result '", name, "' is allocation '",
                             allocation->name, "', which ", problem);
    }
  }
  for (const auto& allocation : program.allocations) {
    if (allocation->kind == Kind::kResult &&
        !returned.contains(allocation.get())) {
      return InvalidArgument("allocation '", allocation->name,
                             "' is a RESULT that no result names");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckChannel(
    const Thunk& thunk, const ThunkEffects& effects,
    absl::flat_hash_map<int64_t, const Thunk*>& channels) {
  const std::optional<int64_t> channel =
      effects.send_channel ? effects.send_channel : effects.recv_channel;
  if (!channel) return absl::OkStatus();
  const auto [first, is_new] = channels.try_emplace(*channel, &thunk);
  if (is_new) return absl::OkStatus();
  return InvalidArgument("channel ", *channel, " is a duplicate: '",
                         first->second->info().name, "' has it too");
}

}  // namespace

absl::StatusOr<ProgramBody::Pairing> Verify(const ProgramBody& program,
                                            int64_t& budget) {
  absl::flat_hash_map<int64_t, const Thunk*> channels;
  AllocationSet written;

  SLUICE_RETURN_IF_ERROR(ForEachThunk(
      program.thunks, [&](const Thunk& thunk, const ThunkEffects& effects) {
        budget += 256 + 16 * std::ssize(effects.reads) +
                  16 * std::ssize(effects.writes);
        SLUICE_RETURN_IF_ERROR(CheckChannel(thunk, effects, channels));
        return CheckThunk(thunk, effects, written);
      }));
  SLUICE_RETURN_IF_ERROR(CheckResults(program, written));
  return CheckAsyncCalls(program.thunks, budget);
}

}  // namespace sluice::internal
