// The video instructions that work on each half or each byte of a word.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

constexpr auto kVideoOperations = std::to_array<std::string_view>(
    {"vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"});

// The lowest bits are an index into kVideoOperations.
enum VideoFlag : uint32_t {
  kVideoOperationBits = 7,
  kOnBytes = 8,
  kHasSignedResult = 16,
  kHasSignedLeft = 32,
  kHasSignedRight = 64,
  kClampsParts = 128,
  kSumsParts = 256,
};

uint32_t CombineParts(Mode mode, uint32_t a, uint32_t b, uint32_t c) {
  const int bits = mode.Has(kOnBytes) ? 8 : 16;
  const int mask = (1 << bits) - 1;
  const auto least = [&](VideoFlag is_signed) {
    return mode.Has(is_signed) ? -(1 << (bits - 1)) : 0;
  };
  uint32_t result = mode.Has(kSumsParts) ? c : 0;
  for (int shift = 0; shift < 32; shift += bits) {
    const auto part = [&](uint32_t word, VideoFlag is_signed) {
      const auto value = static_cast<int>(word >> shift & mask);
      return (value ^ -least(is_signed)) + least(is_signed);
    };
    const int x = part(a, kHasSignedLeft);
    const int y = part(b, kHasSignedRight);
    const std::array<int, kVideoOperations.size()> values = {
        x + y,           x - y,          (x + y + (x + y >= 0 ? 1 : 0)) >> 1,
        std::abs(x - y), std::min(x, y), std::max(x, y)};
    int value = values[mode.flags & kVideoOperationBits];
    if (mode.Has(kClampsParts)) {
      value = std::clamp(value, least(kHasSignedResult),
                         least(kHasSignedResult) + mask);
    }
    result += mode.Has(kSumsParts)
                  ? value
                  : static_cast<uint32_t>(value & mask) << shift;
  }
  return result;
}

}  // namespace

void DecodeVideo(Draft& draft) {
  using enum Type;
  std::string_view operation = draft.family();
  if (operation.ends_with('4')) draft.SetFlags(kOnBytes);
  operation.remove_suffix(1);
  draft.SetFlags(std::ranges::find(kVideoOperations, operation) -
                 kVideoOperations.begin());
  for (const VideoFlag flag :
       {kHasSignedResult, kHasSignedLeft, kHasSignedRight}) {
    if (draft.TakeType({kU32, kS32}) == kS32) draft.SetFlags(flag);
  }
  if (!draft.TakeFlag("sat", kClampsParts)) draft.TakeFlag("add", kSumsParts);
  draft.Computes(Scalar<CombineParts>(), kU32, {kU32, kU32, kU32});
}

}  // namespace sluice::sim::ptx::arithmetic
