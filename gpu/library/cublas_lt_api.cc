#include "sluice/gpu/library/cublas_lt_api.h"

#include <dlfcn.h>

#include <string>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/toolkit/toolkit_library.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::gpu {
namespace {

absl::StatusOr<CublasLtApi> Load() {
  const std::string file = absl::StrCat("libcublasLt.so.", CUBLAS_VER_MAJOR);
  const absl::StatusOr<void*> opened = OpenToolkitLibrary(file);
  SLUICE_RETURN_IF_ERROR(internal::InContext(
      opened.status(), "matrix products on a GPU need cuBLASLt"));
  void* const handle = *opened;
  CublasLtApi api{};
#define SLUICE_RESOLVE_FUNCTION(field, function)                               \
  api.field = reinterpret_cast<decltype(api.field)>(dlsym(handle, #function)); \
  if (api.field == nullptr) {                                                  \
    return absl::UnavailableError(absl::StrCat(file, " lacks " #function));    \
  }
  SLUICE_CUBLAS_LT_FUNCTIONS(SLUICE_RESOLVE_FUNCTION)
#undef SLUICE_RESOLVE_FUNCTION
  return api;
}

}  // namespace

const absl::StatusOr<CublasLtApi>& CublasLtApi::Get() {
  static const absl::NoDestructor<absl::StatusOr<CublasLtApi>> kApi(Load());
  return *kApi;
}

absl::Status CublasLtApi::ToStatus(cublasStatus_t result,
                                   std::string_view what) const {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return {result == CUBLAS_STATUS_ALLOC_FAILED
              ? absl::StatusCode::kResourceExhausted
              : absl::StatusCode::kInternal,
          absl::StrCat(what, " failed with ", status_name(result))};
}

}  // namespace sluice::gpu
