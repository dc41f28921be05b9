// AdamW as host functions: one pass over memory, vectorised and threaded.
//
// `sluice.adamw` owns the weights. For n arrays, its arguments are n master
// weights, n means and n mean squares, all f32; n gradients, each f32 or bf16;
// and the f32 settings. Its results are the first 3n again, best in place, and
// then a bf16 copy of the weights for each gradient of that type.
//
// `sluice.adamw_updates` says what to add to weights that its caller owns. Of n
// arrays, m have narrow weights and gradients, in bf16 or f16, and the others
// f32 gradients. Its state is n means, each f32 or bf16; n mean squares and m
// master weights, all f32; and the m narrow weights that the last updates
// should have made. Its arguments are that state, the n gradients, the m narrow
// weights and the settings. Its results are the state again and n updates of
// the gradients' types, all best in place. A narrow weight that is not the
// expected one replaces its master. An f32 update leaves the weight decay out,
// so that those weights need not come to the host.
//
// The settings are the learning rate, the two rates of forgetting (1 - beta),
// epsilon, the two bias corrections (1 - beta^step), and each array's weight
// decay.

#ifndef SLUICE_KERNELS_HOST_ADAMW_H_
#define SLUICE_KERNELS_HOST_ADAMW_H_

#include "absl/status/status.h"
#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/registry.h"

namespace sluice::kernels {

// Adds both functions, whose calls each use up to `threads` of `workers`.
absl::Status RegisterHostAdamW(Registry& registry,
                               internal::ThreadPool& workers, int threads);

}  // namespace sluice::kernels

#endif  // SLUICE_KERNELS_HOST_ADAMW_H_
