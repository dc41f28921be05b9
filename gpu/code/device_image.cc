#include "sluice/gpu/code/device_image.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "sluice/gpu/code/nvrtc.h"
#include "sluice/kernels/code/image_check.h"
#include "sluice/kernels/code/included_files.h"
#include "sluice/kernels/code/memo.h"
#include "sluice/kernels/code/sha256.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::gpu {
namespace {

// Some editors start a file with a byte order mark, or end its lines with only
// a carriage return. NVIDIA's compilers take neither.
std::string PlainText(std::string_view text) {
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xef\xbb\xbf"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::string> BytesOf(const KernelCode& forms, CodeTarget target,
                                    const code::DiskCache& cache) {
  if (!forms.cubin.empty()) {
    SLUICE_RETURN_IF_ERROR(internal::InContext(code::CheckGpuImage(forms.cubin),
                                               "the cubin is not valid"));
    return forms.cubin;
  }
  if (forms.ptx.empty()) {
    return CompileWithNvrtc(PlainText(forms.cuda_source), target, cache);
  }
  // The driver tells the kinds apart by their first bytes.
  if (forms.ptx.starts_with(code::kElfMagic) ||
      forms.ptx.starts_with(code::kFatbinMagic) ||
      forms.ptx.find(".version") >= forms.ptx.find('\0')) {
    return internal::InvalidArgument(
        "the PTX is not text with a .version directive");
  }
  return PlainText(forms.ptx);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const DeviceImage>> ImageOf(
    const internal::KernelModule& module, CodeTarget target,
    const code::DiskCache& cache) {
  const KernelCode& forms = module.code;
  const auto make = [&]() -> absl::StatusOr<DeviceImage> {
    SLUICE_ASSIGN_OR_RETURN(std::string bytes, BytesOf(forms, target, cache));
    std::string digest = code::Sha256(bytes);
    return DeviceImage{std::move(bytes), std::move(digest)};
  };
  const std::optional<std::string> includes =
      forms.cubin.empty() && forms.ptx.empty()
          ? code::CurrentIncludes(
                module, "NVRTC",
                [&] { return NvrtcIncludes(forms.cuda_source); })
          : "";
  if (!includes) {
    SLUICE_ASSIGN_OR_RETURN(DeviceImage image, make());
    return std::make_shared<const DeviceImage>(std::move(image));
  }
  static absl::NoDestructor<code::Memo<DeviceImage>> images;
  return images->Get(absl::StrCat(code::DigestOf(module), " ", *includes, " ",
                                  target.capability, target.ptx ? " PTX" : ""),
                     make);
}

}  // namespace sluice::gpu
