// The base of the thunks that only enqueue one prepared operation.

#ifndef SLUICE_THUNKS_KINDS_OPERATION_THUNK_H_
#define SLUICE_THUNKS_KINDS_OPERATION_THUNK_H_

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sluice/thunks/kinds/bound_operation.h"
#include "sluice/thunks/executor/run.h"
#include "sluice/thunks/format/thunk.h"

namespace sluice::internal {

class OperationThunk : public Thunk {
 public:
  using Thunk::Thunk;

  const BoundOperation* operations() const final { return operations_.data(); }

  absl::Status ExecuteOnStream(Run& run, Stream& stream) const final {
    BoundOperation::Addresses scratch;
    return operations_[run.info().device_ordinal].Enqueue(run.memory().slots(),
                                                          stream, scratch);
  }

 protected:
  // Initialize calls it, once for each device.
  void Bind(BoundOperation operation) {
    operations_.push_back(std::move(operation));
  }

 private:
  std::vector<BoundOperation> operations_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_OPERATION_THUNK_H_
