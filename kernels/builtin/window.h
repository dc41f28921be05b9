// The bodies of the kernels that read or write a window of an array.
//
// A dimension that the window spans is merged into the one before it. Each of
// the merged dimensions, outermost first, has three integers: the array's size,
// the window's size, and how far one step of its start moves the window. Those
// that the window does not span each take a start, in the operands after the
// source. All sizes are in words.

#ifndef SLUICE_KERNELS_BUILTIN_WINDOW_H_
#define SLUICE_KERNELS_BUILTIN_WINDOW_H_

#include <cstdint>

#include "sluice/runtime/kernel_args.h"

namespace sluice::kernels {

// Positions in KernelArgs::integers.
struct WindowLayout {
  static constexpr int kRank = 0;
  static constexpr int kWideStarts = 1;   // They are s64.
  static constexpr int kDestination = 2;  // Its position among the operands.
  static constexpr int kDimensions = 3;
  static constexpr int kMaxRank = (KernelArgs::kMaxIntegers - kDimensions) / 3;
};

// Where word `i` of the window is in the array.
SLUICE_KERNEL_INLINE int64_t PlaceInArray(const KernelArgs& args, int64_t i) {
  int operand = static_cast<int>(args.integers[WindowLayout::kDestination]);
  int64_t place = 0;
  int64_t stride = 1;
  for (int64_t d = args.integers[WindowLayout::kRank] - 1; d >= 0; --d) {
    const int64_t* sizes = &args.integers[WindowLayout::kDimensions + 3 * d];
    int64_t start = 0;
    if (sizes[1] < sizes[0]) {
      --operand;
      start = args.integers[WindowLayout::kWideStarts] != 0
                  ? *args.operand<const int64_t>(operand)
                  : *args.operand<const int32_t>(operand);
      const int64_t last = (sizes[0] - sizes[1]) / sizes[2];
      start = start > last ? last : start;
      start = start < 0 ? 0 : start;
    }
    place += (start * sizes[2] + i % sizes[1]) * stride;
    i /= sizes[1];
    stride *= sizes[0];
  }
  return place;
}

template <typename Word, bool kWrites>
struct WindowBody {
  SLUICE_KERNEL_INLINE static const Word* From(const KernelArgs& args,
                                               int64_t i, int64_t place) {
    return args.operand<const Word>(0) + (kWrites ? i : place);
  }
  SLUICE_KERNEL_INLINE static Word* To(const KernelArgs& args, int64_t i,
                                       int64_t place) {
    return args.operand<Word>(
               static_cast<int>(args.integers[WindowLayout::kDestination])) +
           (kWrites ? place : i);
  }
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    const int64_t place = PlaceInArray(args, i);
    *To(args, i, place) = *From(args, i, place);
  }
};

}  // namespace sluice::kernels

#endif  // SLUICE_KERNELS_BUILTIN_WINDOW_H_
