#include "sluice/gpu/driver/driver.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/driver/entry_points.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::gpu {
namespace {

// Compiled kernels load on any driver of their toolkit's major version.
constexpr int kMinimumVersion = CUDA_VERSION / 1000 * 1000;

std::string VersionText(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

template <typename Function>
absl::Status Resolve(PFN_cuGetProcAddress_v12000 get_proc_address,
                     const char* name, int version, Function& entry) {
  void* address = nullptr;
  const CUresult result = get_proc_address(
      name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    return absl::UnavailableError(
        "the CUDA library found is the toolkit's stub, not a driver");
  }
  // An unknown name gives success and a null pointer.
  if (result != CUDA_SUCCESS || address == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "the CUDA driver lacks ", name, " (error ", static_cast<int>(result),
        "); Sluice needs a driver for CUDA ", VersionText(kMinimumVersion),
        " or later"));
  }
  entry = reinterpret_cast<Function>(address);
  return absl::OkStatus();
}

absl::StatusCode CodeOf(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return absl::StatusCode::kResourceExhausted;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return absl::StatusCode::kUnavailable;
    case CUDA_ERROR_NOT_SUPPORTED:
      return absl::StatusCode::kUnimplemented;
    default:
      return absl::StatusCode::kInternal;
  }
}

}  // namespace

absl::StatusOr<Driver> Driver::FromProcAddress(
    PFN_cuGetProcAddress_v12000 get_proc_address) {
  Driver driver;
  SLUICE_RETURN_IF_ERROR(Resolve(get_proc_address, "cuDriverGetVersion", 2020,
                                 driver.driver_get_version));
  int installed = 0;
  SLUICE_RETURN_IF_ERROR(driver.ToStatus(driver.driver_get_version(&installed),
                                         "cuDriverGetVersion"));
  if (installed < kMinimumVersion) {
    return absl::UnavailableError(
        absl::StrCat("the installed driver supports CUDA ",
                     VersionText(installed), "; Sluice needs one for CUDA ",
                     VersionText(kMinimumVersion), " or later"));
  }
  absl::Status status;
#define SLUICE_RESOLVE_ENTRY(field, name, version) \
  status.Update(Resolve(get_proc_address, #name, version, driver.field));
  SLUICE_CUDA_ENTRY_POINTS(SLUICE_RESOLVE_ENTRY)
#undef SLUICE_RESOLVE_ENTRY
  if (!status.ok()) return status;
  return driver;
}

absl::Status Driver::ToError(CUresult result, std::string_view what) const {
  if (annotations != nullptr) {
    const std::string report = annotations->ExplainError();
    if (!report.empty()) return {CodeOf(result), report};
  }
  const auto look_up = [result](auto entry) -> const char* {
    const char* text = nullptr;
    return entry != nullptr && entry(result, &text) == CUDA_SUCCESS ? text
                                                                    : nullptr;
  };
  std::string message = absl::StrCat(what, " failed with ");
  if (const char* name = look_up(get_error_name)) {
    absl::StrAppend(&message, name);
  } else {
    absl::StrAppend(&message, "CUDA error ", static_cast<int>(result));
  }
  if (const char* text = look_up(get_error_string)) {
    absl::StrAppend(&message, " (", text, ")");
  }
  return {CodeOf(result), message};
}

}  // namespace sluice::gpu
