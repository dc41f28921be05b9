#include "sluice/compiler/ir/loops.h"

#include <cstdint>
#include <iterator>

namespace sluice::compiler {

Loops LoopsOver(const Dims& dims, const Dims& serial, const Dims& sorted) {
  Loops loops;
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (dims[i] == 1) continue;
    const Loop loop = {dims[i], Contains(serial, i), Contains(sorted, i)};
    if (!loops.empty() && loops.back().is_serial == loop.is_serial &&
        loops.back().is_sorted == loop.is_sorted) {
      loops.back().extent *= loop.extent;
    } else {
      loops.push_back(loop);
    }
  }
  if (loops.empty()) loops.push_back({1});
  return loops;
}

Loops LoopsOf(const Node& root) {
  if (root.Is<ReduceOp>()) {
    return LoopsOver(root.operands[0].dims(), root.As<ReduceOp>().axes);
  }
  if (root.Is<ScanOp>()) return LoopsOver(root.operands[0].dims(), {1});
  if (!root.Is<UpdateOp>()) return LoopsOver(DimsOf(root.shapes[0]), {});
  const UpdateOp& update = root.As<UpdateOp>();
  return LoopsOver(
      root.operands[root.shapes.size()].dims(),
      update.kind == UpdateKind::kScatter ? CollidingAxes(update.map) : Dims(),
      update.sorted_axes);
}

int64_t Iterations(const Loops& loops, bool serial) {
  int64_t iterations = 1;
  for (const Loop& loop : loops) {
    if (loop.is_serial == serial) iterations *= loop.extent;
  }
  return iterations;
}

int64_t PartsOf(const Node& node) {
  if (node.Is<ScanOp>()) return node.operands[1].dim(0);
  return node.Is<ReduceOp>() ? node.As<ReduceOp>().parts : 1;
}

Dims CollidingAxes(const ViewMap& map) {
  Dims colliding;
  for (int64_t i = 0; i < std::ssize(map.axes); ++i) {
    if (map.axes[i] == ViewMap::kNoAxis ||
        Contains(map.offset_axes, map.axes[i])) {
      colliding.push_back(i);
    }
  }
  return colliding;
}

}  // namespace sluice::compiler
