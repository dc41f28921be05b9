#include "sluice/thunks/kinds/operation_thunk.h"

#include <array>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/runtime/ops/launch_config.h"
#include "sluice/thunks/context/run_context.h"

namespace sluice::internal {

void OperationThunk::Bind(std::unique_ptr<StreamOperation> operation,
                          absl::Span<const ShapedSlice* const> operands) {
  operations_.push_back(std::move(operation));
  places_.assign(operands.size(), {});
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] == nullptr) continue;
    const Allocation& allocation = *operands[i]->allocation;
    places_[i] = {allocation.slot,
                  allocation.slot_offset + operands[i]->offset};
  }
}

absl::Status OperationThunk::ExecuteOnStream(RunContext& run,
                                             Stream& stream) const {
  if (operations_.empty()) return absl::OkStatus();
  std::array<void*, LaunchConfig::kMaxParameters> addresses;
  const auto slots = run.memory().slots();
  size_t count = 0;
  for (const auto& [slot, offset] : places_) {
    addresses[count++] =
        slot == kNoSlot ? nullptr
                        : static_cast<char*>(slots[slot]->address()) + offset;
  }
  return operations_[run.info().device_ordinal]->Enqueue(
      stream, {addresses.data(), count});
}

}  // namespace sluice::internal
