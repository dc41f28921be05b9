#include "sluice/compiler/ir/splats.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

namespace sluice::compiler {
namespace {

bool IsLargeSplat(Tensor x) {
  constexpr size_t kMostStoredBytes = 1024;
  return x.is_splat() && x.shape().host_byte_size() > kMostStoredBytes;
}

}  // namespace

std::optional<uint32_t> FillPattern(Tensor x) {
  if (!x.is_splat() || x.size() == 0 || x.shape().host_byte_size() % 4 != 0)
    return std::nullopt;
  std::string bytes = x.bytes();
  while (bytes.size() < 8) bytes += bytes;
  if (bytes.substr(4) != bytes.substr(0, bytes.size() - 4)) return std::nullopt;
  uint32_t pattern = 0;
  std::memcpy(&pattern, bytes.data(), sizeof(pattern));
  return pattern;
}

bool IsFilledSplat(Tensor x) { return IsLargeSplat(x) && FillPattern(x); }

bool IsSplatThatNeedsKernel(Tensor x) {
  return IsLargeSplat(x) && !FillPattern(x);
}

}  // namespace sluice::compiler
