#include "sluice/gpu/sim/launch/image.h"

#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "sluice/gpu/sim/launch/fatbin.h"
#include "sluice/kernels/code/image_check.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::sim {
namespace {

bool HasMagic(const char* bytes, std::string_view magic) {
  return std::strncmp(bytes, magic.data(), magic.size()) == 0;
}

}  // namespace

bool Image::IsImage(const char* bytes) {
  return HasMagic(bytes, code::kFatbinMagic) ||
         HasMagic(bytes, code::kElfMagic) ||
         std::strstr(bytes, ".version") != nullptr;
}

absl::StatusOr<Image> Image::Load(const char* bytes, int capability) {
  if (HasMagic(bytes, code::kElfMagic)) {
    Image image;
    image.cubin_ = ReadCubin(bytes);
    return image;
  }
  SLUICE_ASSIGN_OR_RETURN(
      ParsedPtx parsed,
      ParseAndVerify(
          HasMagic(bytes, code::kFatbinMagic) ? WholeFatbin(bytes) : bytes,
          capability));
  return WithVariables(std::move(parsed));
}

absl::StatusOr<Image> Image::LoadLazily(const void* fatbin, int capability) {
  SLUICE_ASSIGN_OR_RETURN(ParsedPtx parsed, ParseForGood(fatbin, capability));
  return WithVariables(std::move(parsed));
}

absl::StatusOr<Image> Image::WithVariables(ParsedPtx parsed) {
  Image image;
  if (parsed.module != nullptr) {
    SLUICE_ASSIGN_OR_RETURN(image.variables_,
                            ptx::Variables::Create(*parsed.module));
  }
  image.parsed_ = std::move(parsed);
  return image;
}

absl::StatusOr<DeviceKernel> Image::Find(std::string_view name) const {
  DeviceKernel kernel = {.name = std::string(name), .variables = variables_};
  if (parsed_.module != nullptr) {
    SLUICE_ASSIGN_OR_RETURN(const ptx::Kernel* const found,
                            parsed_.module->FindKernel(name));
    kernel.code = {parsed_.module, found};
    kernel.signature = ptx::SignatureOf(*found);
  } else if (cubin_) {
    const auto found = cubin_->find(name);
    if (found == cubin_->end()) return absl::NotFoundError("no such kernel");
    kernel.signature = found->second;
  }
  return kernel;
}

}  // namespace sluice::sim
