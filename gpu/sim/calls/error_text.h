// cuGetErrorName and cuGetErrorString, for the results the simulator returns.
// They need no simulator, so they are neither counted nor failed.

#ifndef SLUICE_GPU_SIM_CALLS_ERROR_TEXT_H_
#define SLUICE_GPU_SIM_CALLS_ERROR_TEXT_H_

#include <cuda.h>

namespace sluice::sim {

CUresult GetErrorName(CUresult error, const char** name);
CUresult GetErrorString(CUresult error, const char** text);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_ERROR_TEXT_H_
