#include "sluice/compiler/import/window_product.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/products.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using Counter = WindowProduct::Counter;
using Counters = WindowProduct::Counters;
using Array = WindowProduct::Step Counter::*;

// A block of windows may have this many elements, which still fit in a
// processor's last cache. A GPU gains from larger ones, so it may also be a
// fraction of the input, which adds little to the memory in use.
constexpr int64_t kBlockElements = 1 << 22;
constexpr int64_t kBlocksInInput = 4;

Counters Joined(std::initializer_list<Counters> lists) {
  Counters all;
  for (const Counters& list : lists) {
    all.insert(all.end(), list.begin(), list.end());
  }
  return all;
}

Dims ExtentsOf(const Counters& counters) {
  Dims extents;
  for (const Counter& counter : counters) extents.push_back(counter.extent);
  return extents;
}

int64_t SizeOf(const Counters& counters) {
  int64_t size = 1;
  for (const Counter& counter : counters) size = Times(size, counter.extent);
  return size;
}

// Orders counters from the one that takes the longest steps through the array's
// memory.
auto DepthIn(Array array) {
  return [array](const Counter& counter) {
    const auto [axis, stride] = counter.*array;
    return std::tuple(counter.extent > 1, axis, -stride);
  };
}

// Whether the best counter for a kernel to vectorise is among `these`. That is
// the longest along the array's innermost axis.
bool IsInnermostAmong(const Counters& these, const Counters& others,
                      Array array) {
  const auto merit = [array](const Counter& counter) {
    return std::tuple(counter.extent > 1, (counter.*array).axis,
                      counter.extent);
  };
  return merit(std::ranges::max(these, {}, merit)) >=
         merit(std::ranges::max(others, {}, merit));
}

// Where the counters lead in one array.
std::pair<ViewMap, Tensors> Follow(const Counters& counters, Array array,
                                   Dims starts) {
  ViewMap map = {.starts = std::move(starts)};
  Tensors offsets;
  for (const Counter& counter : counters) {
    const auto [axis, stride] = counter.*array;
    map.axes.push_back(axis);
    map.strides.push_back(stride);
    if (!counter.first || axis == ViewMap::kNoAxis) continue;
    const Tensor first = Convert(*counter.first, ElementType::kS64);
    map.offset_axes.push_back(axis);
    offsets.push_back(first * ScalarLike(first, stride));
  }
  return {std::move(map), std::move(offsets)};
}

Tensor Padded(const WindowProduct& p) {
  return Pad(p.input, ScalarLike(p.input, 0), p.low, p.high, p.interior);
}

Tensor ReadInput(const WindowProduct& p, const Counters& counters) {
  const auto [map, offsets] =
      Follow(counters, &Counter::input, Dims(p.input.rank(), 0));
  return View(Padded(p), ExtentsOf(counters), map, offsets);
}

// The same elements. Where the last two counters walk consecutive ones, as the
// places in a window and an image's colours do, they become one longer loop.
Tensor ReadInputInRuns(const WindowProduct& p, const Counters& counters) {
  const int64_t last = p.input.rank() - 1;
  const int64_t length = p.input.dim(last);
  const Counter& inner = counters.back();
  const auto [axis, stride] = counters[counters.size() - 2].input;
  if (Padded(p) != p.input || inner.input.axis != last ||
      inner.extent != length || axis != last - 1 || stride != 1) {
    return ReadInput(p, counters);
  }
  Counters merged(counters.begin(), counters.end() - 1);
  for (Counter& counter : merged) {
    if (counter.input.axis == last - 1) counter.input.stride *= length;
  }
  Dims dims = Pick(p.input.dims(), Range(0, last));
  dims.back() *= length;
  auto [map, offsets] = Follow(merged, &Counter::input, Dims(last, 0));
  Dims extents = ExtentsOf(merged);
  extents.back() *= length;
  map.strides.back() = 1;
  return View(Reshape(p.input, dims), extents, std::move(map), offsets);
}

Tensor ReadKernel(const WindowProduct& p, const Counters& counters) {
  const auto [map, offsets] =
      Follow(counters, &Counter::kernel, p.kernel_starts);
  return View(p.kernel, ExtentsOf(counters), map, offsets);
}

// `values` has an element for each value of the counters, in their order.
Tensor Write(const WindowProduct& p, Tensor values, const Counters& counters,
             Tensor output) {
  values = Reshape(Convert(values, output.type()), ExtentsOf(counters));
  Dims order = Range(0, std::ssize(counters));
  std::ranges::sort(order, {}, [&](int64_t i) {
    return DepthIn(&Counter::output)(counters[i]);
  });
  values = Transpose(values, order);
  if (values.size() == output.size()) return Reshape(values, output.dims());
  Counters ordered;
  for (const int64_t i : order) ordered.push_back(counters[i]);
  const auto [map, offsets] =
      Follow(ordered, &Counter::output, p.output_starts);
  return Update({output}, {values}, map, offsets, UpdateKind::kWindow)[0];
}

// With one column to a group there is no matrix to multiply. A reduction reads
// the windows where they are, and has the output's innermost counter inside.
Tensor WriteDepthwise(const WindowProduct& p, Tensor output, ElementType sums) {
  Counters kept = Joined({{p.group}, p.rows});
  std::ranges::sort(kept, {}, DepthIn(&Counter::output));
  const int64_t first_term =
      std::ssize(kept) -
      (IsInnermostAmong(p.terms, kept, &Counter::input) ? 0 : 1);
  Counters all = kept;
  all.insert(all.begin() + first_term, p.terms.begin(), p.terms.end());
  const Tensor products =
      Convert(ReadInput(p, all), sums) * Convert(ReadKernel(p, all), sums);
  return Write(p,
               Reduce(Function::kAdd, products,
                      Range(first_term, first_term + std::ssize(p.terms))),
               kept, output);
}

// Multiplies windows with the kernel. Each matrix is arranged as its array is,
// so that making it copies whole rows, and the library does any transposing.
class Multiplier {
 public:
  explicit Multiplier(const WindowProduct& p)
      : terms_last_in_input_(
            IsInnermostAmong(p.terms, p.rows, &Counter::input)),
        terms_last_in_kernel_(
            IsInnermostAmong(p.terms, {p.column}, &Counter::kernel)),
        rows_last_in_output_(
            IsInnermostAmong(p.rows, {p.column}, &Counter::output)) {}

  Tensor KernelMatrices(const WindowProduct& p) const {
    return Matrices(p, ReadKernel, {p.column}, terms_last_in_kernel_);
  }

  Tensor Multiply(const WindowProduct& p, Tensor kernel,
                  ElementType type) const {
    const Tensor windows =
        Matrices(p, ReadInputInRuns, p.rows, terms_last_in_input_);
    const Dims in_windows = {terms_last_in_input_ ? 2 : 1};
    const Dims in_kernel = {terms_last_in_kernel_ ? 2 : 1};
    return rows_last_in_output_
               ? Dot(kernel, windows, type,
                     {{0}, {0}, in_kernel, in_windows, p.precision})
               : Dot(windows, kernel, type,
                     {{0}, {0}, in_windows, in_kernel, p.precision});
  }

  // The counters of what Multiply returns.
  Counters ProductCounters(const WindowProduct& p) const {
    return rows_last_in_output_ ? Joined({{p.group, p.column}, p.rows})
                                : Joined({{p.group}, p.rows, {p.column}});
  }

 private:
  static Tensor Matrices(const WindowProduct& p,
                         Tensor read(const WindowProduct&, const Counters&),
                         const Counters& kept, bool terms_last) {
    const Counters& outer = terms_last ? kept : p.terms;
    const Counters& inner = terms_last ? p.terms : kept;
    return Reshape(read(p, Joined({{p.group}, outer, inner})),
                   {p.group.extent, SizeOf(outer), SizeOf(inner)});
  }

  const bool terms_last_in_input_;
  const bool terms_last_in_kernel_;
  const bool rows_last_in_output_;
};

int64_t WindowElements(const WindowProduct& p) {
  return SizeOf(Joined({{p.group}, p.rows, p.terms}));
}

// Laying windows out is a copy of long runs, unless the innermost axis is
// padded or short. Then testing each element for padding costs more than the
// copy, and it is better to pad the input once, beforehand.
void PadIfRunsAreBroken(WindowProduct& p) {
  constexpr int64_t kLongRun = 16;
  const int64_t last = p.input.rank() - 1;
  if (p.low[last] <= 0 && p.high[last] <= 0 && p.input.dim(last) >= kLongRun) {
    return;
  }
  p.input = Padded(p);
  p.low = p.high = p.interior = Dims(last + 1, 0);
}

// Folds `step` over blocks of `p`. It cuts up the outermost counter of a list,
// and the next one too where a single step of that is still too large.
Tensor FoldBlocks(
    const WindowProduct& p, Counters WindowProduct::* list, Tensor state,
    absl::FunctionRef<Tensor(const WindowProduct& block, Tensor state)> step) {
  const auto outermost = std::ranges::find_if(
      p.*list, [](const Counter& counter) { return counter.extent > 1; });
  const int64_t most =
      std::max(kBlockElements, p.input.size() / kBlocksInInput);
  if (WindowElements(p) <= most || outermost == (p.*list).end()) {
    return step(p, state);
  }
  const int64_t each = WindowElements(p) / outermost->extent;
  return RepeatOverBlocks(
      outermost->extent, std::max<int64_t>(most / each, 1), {state},
      [&](Tensor first, int64_t size, const Tensors& before) -> Tensors {
        WindowProduct block = p;
        Counter& counter = (block.*list)[outermost - (p.*list).begin()];
        counter.extent = size;
        counter.first = first;
        return {FoldBlocks(block, list, before[0], step)};
      })[0];
}

}  // namespace

Tensor WindowProduct::WriteTo(Tensor output) const {
  WindowProduct p = *this;
  std::ranges::sort(p.rows, {}, DepthIn(&Counter::input));
  std::ranges::sort(p.terms, {}, DepthIn(&Counter::input));
  const ElementType type = output.type();
  const bool has_f64 =
      input.type() == ElementType::kF64 || kernel.type() == ElementType::kF64;
  const ElementType sums =
      IsReal(type) && has_f64 ? ElementType::kF64 : Widened(type);
  if (group.extent > 1 && column.extent == 1) {
    return WriteDepthwise(p, output, sums);
  }

  const Multiplier multiplier(p);
  const Counters product = multiplier.ProductCounters(p);
  if (WindowElements(p) <= std::max(kBlockElements, input.size())) {
    return Write(p, multiplier.Multiply(p, multiplier.KernelMatrices(p), type),
                 product, output);
  }
  PadIfRunsAreBroken(p);
  // Each block of rows reads the whole kernel, and each block of terms adds to
  // the whole product. So it is cheaper to cut up the longer of the two.
  if (SizeOf(rows) >= SizeOf(terms)) {
    const Tensor matrices = multiplier.KernelMatrices(p);
    return FoldBlocks(p, &WindowProduct::rows, output,
                      [&](const WindowProduct& block, Tensor before) {
                        return Write(block,
                                     multiplier.Multiply(block, matrices, type),
                                     multiplier.ProductCounters(block), before);
                      });
  }
  const Tensor total =
      FoldBlocks(p, &WindowProduct::terms,
                 output.builder().Zeros({sums, {SizeOf(product)}}),
                 [&](const WindowProduct& block, Tensor before) {
                   const Tensor part = multiplier.Multiply(
                       block, multiplier.KernelMatrices(block), sums);
                   return before + Reshape(part, before.dims());
                 });
  return Write(p, total, product, output);
}

}  // namespace sluice::compiler
