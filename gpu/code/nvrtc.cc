#include "sluice/gpu/code/nvrtc.h"

#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sluice/gpu/toolkit/toolkit_library.h"
#include "sluice/kernels/code/sha256.h"
#include "sluice/kernels/code/standard_headers.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::gpu {
namespace {

#define SLUICE_NVRTC_FUNCTIONS(X)          \
  X(version, nvrtcVersion)                 \
  X(error_string, nvrtcGetErrorString)     \
  X(arch_count, nvrtcGetNumSupportedArchs) \
  X(list_archs, nvrtcGetSupportedArchs)    \
  X(create, nvrtcCreateProgram)            \
  X(destroy, nvrtcDestroyProgram)          \
  X(compile, nvrtcCompileProgram)          \
  X(log_size, nvrtcGetProgramLogSize)      \
  X(log, nvrtcGetProgramLog)               \
  X(cubin_size, nvrtcGetCUBINSize)         \
  X(cubin, nvrtcGetCUBIN)                  \
  X(ptx_size, nvrtcGetPTXSize)             \
  X(ptx, nvrtcGetPTX)

struct Nvrtc {
  absl::Status Check(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return absl::OkStatus();
    return {result == NVRTC_ERROR_OUT_OF_MEMORY
                ? absl::StatusCode::kResourceExhausted
                : absl::StatusCode::kInternal,
            absl::StrCat("NVRTC failed with ", error_string(result))};
  }

#define SLUICE_DECLARE_FUNCTION(field, function) decltype(&function) field;
  SLUICE_NVRTC_FUNCTIONS(SLUICE_DECLARE_FUNCTION)
#undef SLUICE_DECLARE_FUNCTION

  std::string identity;
  std::vector<std::string> header_folders;  // Those that the toolkit has.
  std::vector<int> archs;                   // Ascending.
};

absl::StatusOr<Nvrtc> Load() {
  const absl::StatusOr<void*> opened =
      OpenToolkitLibrary(absl::StrCat("libnvrtc.so.", CUDA_VERSION / 1000));
  SLUICE_RETURN_IF_ERROR(
      internal::InContext(opened.status(), "CUDA source needs NVRTC"));
  void* const handle = *opened;
  Nvrtc api{};
#define SLUICE_RESOLVE_FUNCTION(field, function)                               \
  api.field = reinterpret_cast<decltype(api.field)>(dlsym(handle, #function)); \
  if (api.field == nullptr) {                                                  \
    return absl::UnavailableError("NVRTC lacks " #function);                   \
  }
  SLUICE_NVRTC_FUNCTIONS(SLUICE_RESOLVE_FUNCTION)
#undef SLUICE_RESOLVE_FUNCTION

  int major = 0;
  int minor = 0;
  int count = 0;
  SLUICE_RETURN_IF_ERROR(api.Check(api.version(&major, &minor)));
  SLUICE_RETURN_IF_ERROR(api.Check(api.arch_count(&count)));
  api.archs.resize(count);
  SLUICE_RETURN_IF_ERROR(api.Check(api.list_archs(api.archs.data())));

  // The version leaves out the patch level, so the file stands for it.
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(api.version), &library);
  const std::string path = library.dli_fname ? library.dli_fname : "";
  struct stat facts{};
  stat(path.c_str(), &facts);
  api.identity = absl::StrCat("NVRTC ", major, ".", minor, " ", facts.st_size,
                              " ", facts.st_mtim.tv_sec);
  for (const auto [name, text] : code::kStandardHeaders) {
    api.identity = code::DigestOf({api.identity, name, text});
  }

  // NVRTC opens this by name, which fails outside the loader's own folders.
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  dlopen(
      absl::StrCat(folder, "libnvrtc-builtins.so.", major, ".", minor).c_str(),
      RTLD_NOW | RTLD_LOCAL);
  if (access((folder + "../include/cuda_fp16.h").c_str(), R_OK) == 0) {
    api.header_folders = {folder + "../include", folder + "../include/cccl"};
  }
  return api;
}

// NVRTC's line information puts the source in the working folder, where there
// is no such file.
std::string WithoutFolderOfSource(std::string ptx) {
  const size_t slash = ptx.find("/source.cu\"");
  if (slash == std::string::npos) return ptx;
  const size_t quote = ptx.rfind('"', slash);
  if (quote != std::string::npos) ptx.erase(quote + 1, slash - quote);
  return ptx;
}

absl::StatusOr<std::string> Compile(const Nvrtc& api, const std::string& source,
                                    const std::vector<std::string>& options,
                                    bool to_cubin) {
  nvrtcProgram program = nullptr;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto [name, text] : code::kStandardHeaders) {
    names.push_back(name);
    texts.push_back(text);
  }
  SLUICE_RETURN_IF_ERROR(api.Check(
      api.create(&program, source.c_str(), "source.cu",
                 static_cast<int>(names.size()), texts.data(), names.data())));
  const absl::Cleanup destroy = [&] { api.destroy(&program); };
  const auto fetch = [&](auto size_of,
                         auto get) -> absl::StatusOr<std::string> {
    size_t size = 0;
    SLUICE_RETURN_IF_ERROR(api.Check(size_of(program, &size)));
    std::string bytes(size, '\0');
    SLUICE_RETURN_IF_ERROR(api.Check(get(program, bytes.data())));
    return bytes;
  };

  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const nvrtcResult result =
      api.compile(program, static_cast<int>(pointers.size()), pointers.data());
  if (result == NVRTC_SUCCESS) {
    if (to_cubin) return fetch(api.cubin_size, api.cubin);
    SLUICE_ASSIGN_OR_RETURN(std::string ptx, fetch(api.ptx_size, api.ptx));
    return WithoutFolderOfSource(std::move(ptx));
  }
  SLUICE_ASSIGN_OR_RETURN(std::string log, fetch(api.log_size, api.log));
  std::erase(log, '\0');
  if (result == NVRTC_ERROR_COMPILATION) {
    return internal::InvalidArgument("NVRTC cannot compile it:\n", log);
  }
  const absl::Status error = api.Check(result);
  return absl::Status(error.code(), absl::StrCat(error.message(), "\n", log));
}

const absl::StatusOr<Nvrtc>& Api() {
  static const absl::NoDestructor<absl::StatusOr<Nvrtc>> kApi(Load());
  return *kApi;
}

}  // namespace

std::optional<code::IncludedFiles> NvrtcIncludes(const std::string& source) {
  if (!Api().ok()) return std::nullopt;
  return code::FollowIncludes(source, Api()->header_folders);
}

absl::StatusOr<std::string> CompileWithNvrtc(const std::string& source,
                                             CodeTarget target,
                                             const code::DiskCache& cache) {
  SLUICE_RETURN_IF_ERROR(Api().status());
  const Nvrtc& api = *Api();
  const auto newer = std::ranges::upper_bound(api.archs, target.capability);
  if (newer == api.archs.begin()) {
    return absl::UnavailableError(
        absl::StrCat("NVRTC cannot compile for sm_", target.capability));
  }
  const int arch = *(newer - 1);
  const bool to_cubin = arch == target.capability && !target.ptx;
  // Left to itself, NVRTC fuses a multiply with an add in one kernel and not in
  // the next, so a value that both compute would round in two ways.
  std::vector<std::string> options = {
      "--std=c++20", "--fmad=false",
      absl::StrCat("--gpu-architecture=", to_cubin ? "sm_" : "compute_", arch)};
  if (target.ptx) options.emplace_back("--generate-line-info");
  for (const std::string& folder : api.header_folders) {
    options.push_back("--include-path=" + folder);
  }
  const auto compile = [&] { return Compile(api, source, options, to_cubin); };
  const std::optional<code::IncludedFiles> before = NvrtcIncludes(source);
  if (!before) return compile();
  absl::StatusOr<std::string> image = cache.GetOrBuild(
      code::DigestOf(
          {api.identity, absl::StrJoin(options, " "), source, before->digest}),
      [&]() -> absl::StatusOr<std::string> {
        SLUICE_ASSIGN_OR_RETURN(std::string built, compile());
        const std::optional<code::IncludedFiles> after = NvrtcIncludes(source);
        if (after && after->digest == before->digest) return built;
        return absl::AbortedError("an included file changed meanwhile");
      });
  return absl::IsAborted(image.status()) ? compile() : image;
}

}  // namespace sluice::gpu
