#include "sluice/compiler/import/window.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <utility>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {

Window::Window(const Site& site, const Dims& axes, std::string_view base_name,
               std::string_view window_name) {
  sizes = strides = dilations = Dims(site[0].rank(), 1);
  low = high = interior = Dims(site[0].rank(), 0);
  const auto read = [&](std::string_view name, Dims& list, int64_t less) {
    const Dims given = site.Integers(name);
    for (size_t i = 0; i < given.size(); ++i) {
      Require(given[i] > 0, "a window's size, stride or dilation is below 1");
      list.at(axes.at(i)) = given[i] - less;
    }
  };
  read("window_dimensions", sizes, 0);
  read("window_strides", strides, 0);
  read(window_name, dilations, 0);
  read(base_name, interior, 1);
  const Dims padding = site.Integers("padding");
  for (size_t i = 0; i < padding.size(); ++i) {
    (i % 2 == 0 ? low : high).at(axes.at(i / 2)) = padding[i];
  }
}

bool Window::Spans(int64_t axis) const {
  return sizes[axis] != 1 || strides[axis] != 1 || low[axis] != 0 ||
         high[axis] != 0 || interior[axis] != 0;
}

Tensor Window::Slide(Tensor x, Tensor filler, const Dims& counts) const {
  ViewMap map = {.starts = Dims(x.rank(), 0)};
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    dims.insert(dims.end(), {counts.at(axis), sizes.at(axis)});
    map.axes.insert(map.axes.end(), {axis, axis});
    map.strides.insert(map.strides.end(), {strides[axis], dilations[axis]});
  }
  if (Product(dims) == 0) return x.builder().Zeros({x.type(), dims});
  return View(Pad(x, filler, low, high, interior), dims, std::move(map));
}

Dims Window::Inside() const {
  Dims axes = Range(0, std::ssize(sizes));
  for (int64_t& axis : axes) axis = 2 * axis + 1;
  return axes;
}

}  // namespace sluice::compiler
