#include "sluice/kernels/window_kernels.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/kernels/window.h"
#include "sluice/runtime/base/errors.h"

extern "C" const unsigned char kSluiceWindowImage[];

namespace sluice::kernels {
namespace {

using internal::InvalidArgument;

// The host moves a row at a time.
template <typename Word, bool kWrites>
void CopyRows(const KernelArgs& args, int64_t begin, int64_t end) {
  using Body = WindowBody<Word, kWrites>;
  const int64_t last = args.integers[WindowLayout::kRank] - 1;
  const int64_t row = args.integers[WindowLayout::kDimensions + 3 * last + 1];
  for (int64_t i = begin; i < end;) {
    const int64_t count = std::min(end - i, row - i % row);
    const int64_t place = PlaceInArray(args, i);
    std::memcpy(Body::To(args, i, place), Body::From(args, i, place),
                count * sizeof(Word));
    i += count;
  }
}

template <bool kWrites>
HostKernel HostForm(int word) {
  if (word == 1) return CopyRows<uint8_t, kWrites>;
  if (word == 2) return CopyRows<uint16_t, kWrites>;
  return word == 4 ? CopyRows<uint32_t, kWrites> : CopyRows<uint64_t, kWrites>;
}

bool IsWindowOf(const Shape& window, const Shape& array) {
  return window.element_type() == array.element_type() &&
         BitWidth(array.element_type()) >= 8 &&
         std::ranges::equal(window.dimensions(), array.dimensions(),
                            std::less_equal());
}

}  // namespace

absl::StatusOr<Kernel> FitWindowKernel(bool writes, const KernelCall& call) {
  if (call.inputs.empty() || call.outputs.size() != 1) {
    return InvalidArgument("it needs a source and one output");
  }
  const Shape& window = writes ? call.inputs[0] : call.outputs[0];
  const Shape& array = writes ? call.outputs[0] : call.inputs[0];
  if (!IsWindowOf(window, array)) {
    return InvalidArgument(window, " is not a window of ", array);
  }
  const int width = HostByteWidth(array.element_type());
  const int word = std::min(width, 8);
  Kernel kernel = {
      .host = writes ? HostForm<true>(word) : HostForm<false>(word),
      .gpu_image = kSluiceWindowImage,
      .gpu_function = absl::StrCat(
          writes ? "sluice_write_window_" : "sluice_read_window_", 8 * word),
      .count = window.element_count() * (width / word),
      .cost_per_index = 0.5 * word};
  if (kernel.count == 0) return kernel;

  std::vector<std::array<int64_t, 3>> merged = {{1, 1, 1}};
  const auto span = [&](int64_t size) {
    for (int64_t& integer : merged.back()) integer *= size;
  };
  for (int i = 0; i < array.rank(); ++i) {
    const int64_t size = array.dimensions()[i];
    if (window.dimensions()[i] == size) {
      span(size);
    } else {
      merged.push_back({size, window.dimensions()[i], 1});
    }
  }
  span(width / word);

  const size_t starts = merged.size() - 1;
  if (merged.size() > WindowLayout::kMaxRank) {
    return InvalidArgument("the window is narrower than the array in ", starts,
                           " dimensions; the limit is ",
                           WindowLayout::kMaxRank - 1);
  }
  const bool wide = call.inputs.back().element_type() == ElementType::kS64;
  const auto is_start = [wide](const Shape& shape) {
    return shape.element_count() == 1 &&
           shape.element_type() ==
               (wide ? ElementType::kS64 : ElementType::kS32);
  };
  if (call.inputs.size() != 1 + starts ||
      !std::all_of(call.inputs.begin() + 1, call.inputs.end(), is_start)) {
    return InvalidArgument("it needs ", starts, " starts, all s32 or all s64");
  }
  kernel.integers[WindowLayout::kRank] = std::ssize(merged);
  kernel.integers[WindowLayout::kWideStarts] = wide ? 1 : 0;
  kernel.integers[WindowLayout::kDestination] = std::ssize(call.inputs);
  int64_t* next = &kernel.integers[WindowLayout::kDimensions];
  for (const auto& sizes : merged) next = std::ranges::copy(sizes, next).out;
  return kernel;
}

}  // namespace sluice::kernels
