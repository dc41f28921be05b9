// A prepared operation, with the places of its operands in a run's memory.
// Where that is all that a thunk does, the executor enqueues it directly.

#ifndef SLUICE_THUNKS_KINDS_BOUND_OPERATION_H_
#define SLUICE_THUNKS_KINDS_BOUND_OPERATION_H_

#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sluice/runtime/ops/launch_config.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/thunks/format/allocation.h"

namespace sluice::internal {

class BoundOperation {
 public:
  using Addresses = std::array<void*, LaunchConfig::kMaxParameters>;

  BoundOperation(std::unique_ptr<StreamOperation> operation,
                 const std::vector<const ShapedSlice*>& operands)
      : operation_(std::move(operation)), count_(operands.size()) {
    places_.reserve(count_);
    for (const ShapedSlice* slice : operands) {
      places_.push_back({static_cast<size_t>(slice->allocation->slot),
                         slice->allocation->slot_offset + slice->offset});
    }
  }

  absl::Status Enqueue(const Ref<RawBuffer>* slots, Stream& stream,
                       Addresses& scratch) const {
    void** address = scratch.data();
    for (const auto& [slot, offset] : places_) {
      *address++ = static_cast<char*>(slots[slot]->address()) + offset;
    }
    return operation_->Enqueue(stream, {scratch.data(), count_});
  }

 private:
  struct Place {
    size_t slot;
    size_t offset;
  };

  std::unique_ptr<StreamOperation> operation_;
  size_t count_;
  std::vector<Place> places_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_BOUND_OPERATION_H_
