#include "sluice/runtime/device.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/runtime/backend/backend.h"

namespace sluice {

Device::Device(internal::Backend& backend, int ordinal, std::string description,
               const internal::DeviceCapabilities& capabilities)
    : backend_(backend),
      ordinal_(ordinal),
      name_(absl::StrCat(backend.name(), ":", ordinal)),
      description_(std::move(description)),
      capabilities_(capabilities) {}

void Device::SetMemorySpace(std::unique_ptr<MemorySpace> space) {
  const int index = static_cast<int>(space->kind());
  memory_spaces_[index] = std::move(space);
}

}  // namespace sluice
