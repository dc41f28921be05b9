// The standard headers that CUDA source may include on every backend.
//
// NVRTC has none, and the host's would clash with the prelude. The types are
// those that the toolkit's own headers declare under NVRTC.

#ifndef SLUICE_KERNELS_CODE_STANDARD_HEADERS_H_
#define SLUICE_KERNELS_CODE_STANDARD_HEADERS_H_

#include <array>

namespace sluice::code {

struct StandardHeader {
  const char* name;
  const char* text;
};

extern const std::array<StandardHeader, 2> kStandardHeaders;

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_CODE_STANDARD_HEADERS_H_
