// A custom call, as a backend sees it.

#ifndef SLUICE_RUNTIME_OPS_FOREIGN_CALL_H_
#define SLUICE_RUNTIME_OPS_FOREIGN_CALL_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/memory_observer.h"

namespace sluice::internal {

struct ForeignCall {
  // Calls the GPU form with a CUDA stream, or with null the host form.
  absl::FunctionRef<absl::Status(void* stream)> call;
  bool has_host_form;
  absl::Span<const MemoryAccess> accesses;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_FOREIGN_CALL_H_
