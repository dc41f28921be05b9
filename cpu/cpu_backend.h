#ifndef SLUICE_CPU_CPU_BACKEND_H_
#define SLUICE_CPU_CPU_BACKEND_H_

#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/ref.h"

namespace sluice::cpu {

// The devices share one pool of threads, but count their memory apart.
Ref<internal::Backend> CreateCpuBackend(internal::BackendOptions options,
                                        int device_count);

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_CPU_BACKEND_H_
