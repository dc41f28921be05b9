#include "sluice/compiler/time/scalar_work.h"

#include <cstdlib>

namespace sluice::compiler {
namespace {

// The scalar operations for each element, found by timing generated kernels.
constexpr double kOfALibraryCall = 30;
constexpr double kOfAStridedLoad = 8;
constexpr double kOfAnEdgeTest = 3;
constexpr double kOfARunningTotal = 8;
constexpr double kOfACombiner = 1.5;
constexpr double kOfAScatter = 3;

// Functions with at least this much work are calls of the C library.
constexpr double kWorkOfACall = 64;

// The axis along which neighbours in memory lie, or -1 for a single element.
int InnermostAxis(const Shape& shape) {
  int axis = shape.rank() - 1;
  while (axis >= 0 && shape.dimensions()[axis] == 1) --axis;
  return axis;
}

// Whether neighbours in the view lie apart in the array, as in a transpose.
bool IsStrided(const Node& view) {
  const ViewMap& map = view.As<ViewOp>().map;
  const int inner = InnermostAxis(view.shapes[0]);
  if (inner < 0) return false;
  if (map.axes[inner] == ViewMap::kNoAxis || map.strides[inner] == 0) {
    return view.operands.size() > 1 && view.operands[1].rank() > 0;
  }
  return map.axes[inner] != InnermostAxis(view.operands[0].shape()) ||
         std::abs(map.strides[inner]) > 1;
}

double OperationsOfAMember(const Node& node) {
  const auto elements = static_cast<double>(node.shapes[0].element_count());
  const int inner = InnermostAxis(node.shapes[0]);
  if (node.Is<MapOp>()) {
    const bool is_call = WorkOf(node.As<MapOp>().function) >= kWorkOfACall;
    return is_call ? kOfALibraryCall * elements : 0;
  }
  if (node.Is<ViewOp>())
    return IsStrided(node) ? kOfAStridedLoad * elements : 0;
  if (node.Is<PadOp>() && inner >= 0 &&
      node.operands[0].dim(inner) != node.shapes[0].dimensions()[inner]) {
    return kOfAnEdgeTest * elements;
  }
  if (node.Is<ConcatenateOp>() && node.As<ConcatenateOp>().axis == inner) {
    return kOfAnEdgeTest * elements * static_cast<double>(node.operands.size());
  }
  if (node.Is<ScanOp>() && node.operands[0].dim(2) == 1) {
    return kOfARunningTotal * elements;
  }
  if (node.Is<ReduceOp>() && !node.As<ReduceOp>().monoid) {
    return kOfACombiner * node.operands[0].size();
  }
  if (node.Is<UpdateOp>() && node.As<UpdateOp>().kind == UpdateKind::kScatter) {
    return kOfAScatter * node.operands[node.shapes.size()].size();
  }
  return 0;
}

}  // namespace

double ScalarOperationsOf(const Instruction& kernel) {
  double operations = 0;
  for (const Node* member : kernel.members)
    operations += OperationsOfAMember(*member);
  return operations;
}

}  // namespace sluice::compiler
