// The base of the thunks that only enqueue one prepared operation.

#ifndef SLUICE_THUNKS_KINDS_OPERATION_THUNK_H_
#define SLUICE_THUNKS_KINDS_OPERATION_THUNK_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/format/thunk.h"

namespace sluice::internal {

class OperationThunk : public Thunk {
 public:
  using Thunk::Thunk;

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const final;

 protected:
  // Initialize calls this once for each device, with the same operands, or
  // never if the thunk has nothing to do. The operation gets the address of
  // each operand, or null for one that is null.
  void Bind(std::unique_ptr<StreamOperation> operation,
            absl::Span<const ShapedSlice* const> operands);

 private:
  static constexpr int kNoSlot = -1;

  // Where an operand lies in the memory of any run.
  struct Place {
    int slot = kNoSlot;
    size_t offset = 0;
  };

  std::vector<std::unique_ptr<StreamOperation>> operations_;  // By device.
  std::vector<Place> places_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_OPERATION_THUNK_H_
