#include "sluice/gpu/sim/calls/error_text.h"

#include <cuda.h>

#include <algorithm>
#include <array>

namespace sluice::sim {
namespace {

struct ErrorText {
  CUresult error;
  const char* name;
  const char* text;
};

#define SLUICE_ERROR(error, text) \
  ErrorText { error, #error, text }
constexpr std::array kErrors = {
    SLUICE_ERROR(CUDA_SUCCESS, "no error"),
    SLUICE_ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    SLUICE_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    SLUICE_ERROR(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded"),
    SLUICE_ERROR(CUDA_ERROR_DEINITIALIZED, "the driver has shut down"),
    SLUICE_ERROR(CUDA_ERROR_NO_DEVICE, "there is no device"),
    SLUICE_ERROR(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    SLUICE_ERROR(CUDA_ERROR_INVALID_IMAGE, "not a fatbin, a cubin or PTX"),
    SLUICE_ERROR(CUDA_ERROR_INVALID_PTX, "the PTX cannot be compiled"),
    SLUICE_ERROR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is too new"),
    SLUICE_ERROR(CUDA_ERROR_NOT_FOUND, "no such function"),
    SLUICE_ERROR(CUDA_ERROR_INVALID_CONTEXT, "missing or wrong context"),
    SLUICE_ERROR(CUDA_ERROR_INVALID_HANDLE, "handle of another context"),
    SLUICE_ERROR(CUDA_ERROR_NOT_READY, "the work has not finished"),
    SLUICE_ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "the device has faulted"),
    SLUICE_ERROR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch failed"),
    SLUICE_ERROR(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was reset"),
    SLUICE_ERROR(CUDA_ERROR_NOT_SUPPORTED, "not simulated"),
    SLUICE_ERROR(CUDA_ERROR_ILLEGAL_STATE, "capturing already, or not at all"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "not allowed during a capture"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                 "an earlier call spoilt the capture"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_MERGE, "it would join two captures"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                 "the capture began on another stream"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                 "a branch did not rejoin the capture"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                 "the awaited work is outside the capture"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                 "the capture began on another thread"),
    SLUICE_ERROR(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                 "a blocking stream is capturing"),
    SLUICE_ERROR(CUDA_ERROR_CAPTURED_EVENT,
                 "the event was recorded in a capture"),
    SLUICE_ERROR(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                 "the graphs differ in shape"),
};
#undef SLUICE_ERROR

CUresult LookUp(CUresult error, const char* ErrorText::* field,
                const char** result) {
  if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const auto* found = std::ranges::find(kErrors, error, &ErrorText::error);
  *result = found == kErrors.end() ? nullptr : found->*field;
  return *result == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

}  // namespace

CUresult GetErrorName(CUresult error, const char** name) {
  return LookUp(error, &ErrorText::name, name);
}

CUresult GetErrorString(CUresult error, const char** text) {
  return LookUp(error, &ErrorText::text, text);
}

}  // namespace sluice::sim
