#include "sluice/compiler/passes/cuts.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>

namespace sluice::compiler {
namespace {

Cut Along(int64_t axis, Cut cut) {
  cut.axis = axis;
  return cut;
}

// The same slices of the same elements, if they lie along one axis of `to`.
std::optional<Cut> Reshaped(const Cut& cut, const Dims& from, const Dims& to) {
  int64_t step = cut.AsSlices(from, cut.extent)[2];
  for (int64_t axis = std::ssize(to); axis-- > 0; step /= to[axis]) {
    if (to[axis] % (step * cut.extent) == 0) return Cut{axis, step, cut.extent};
    if (step % to[axis] != 0) break;
  }
  return std::nullopt;
}

std::optional<OperandCuts> CutView(const Node& node, const Cut& cut) {
  const ViewMap& map = node.As<ViewOp>().map;
  OperandCuts cuts;
  for (const Tensor& offset : node.operands) {
    cuts.push_back(offset.rank() > 0 ? std::optional(cut) : std::nullopt);
  }
  const int64_t axis = map.axes[cut.axis];
  cuts[0].reset();
  if (axis == ViewMap::kNoAxis) return cuts;
  const bool takes_whole_axis =
      map.strides[cut.axis] == 1 &&
      node.operands[0].dim(axis) == node.shapes[0].dimensions()[cut.axis];
  if (!takes_whole_axis) return std::nullopt;
  cuts[0] = Along(axis, cut);
  return cuts;
}

OperandCuts CutGemm(const Node& node, const Cut& cut) {
  const GemmOp& gemm = node.As<GemmOp>();
  const int64_t rows = node.shapes[0].rank() - 2;
  const int64_t columns = rows + 1;
  OperandCuts cuts(node.operands.size());
  if (cut.axis == rows) {
    cuts[0] = Along(gemm.transpose_a ? columns : rows, cut);
  } else if (cut.axis == columns) {
    cuts[1] = Along(gemm.transpose_b ? rows : columns, cut);
    if (cuts.size() > 2) cuts[2] = Along(0, cut);
  } else {
    cuts[0] = cuts[1] = cut;
  }
  return cuts;
}

// Cuts the operands that are arrays alike, and leaves the scalars.
OperandCuts CutArrays(const Node& node, const Cut& cut) {
  OperandCuts cuts(node.operands.size());
  for (size_t i = 0; i < cuts.size(); ++i) {
    if (node.operands[i].rank() > 0) cuts[i] = cut;
  }
  return cuts;
}

// Whether each slice along the axis comes from the operands' slices there.
bool KeepsSlicesApart(const Node& node, int64_t axis) {
  if (node.Is<ConcatenateOp>()) return axis != node.As<ConcatenateOp>().axis;
  if (node.Is<SortOp>()) return axis < node.shapes[0].rank() - 1;
  if (node.Is<IotaOp>()) return axis != node.As<IotaOp>().axis;
  if (node.Is<ConstantOp>()) {
    return std::cmp_equal(node.As<ConstantOp>().bytes.size(),
                          HostByteWidth(node.shapes[0].element_type()));
  }
  if (!node.Is<PadOp>()) return node.Is<MapOp>();
  const PadOp& pad = node.As<PadOp>();
  return pad.starts[axis] == 0 && pad.strides[axis] == 1 &&
         node.operands[0].dim(axis) == node.shapes[0].dimensions()[axis];
}

}  // namespace

Dims Cut::BlockOf(Dims dims, int64_t size) const {
  dims[axis] = dims[axis] / extent * size;
  return dims;
}

Dims Cut::AsSlices(const Dims& dims, int64_t size) const {
  const int64_t inner = step * Product({dims.begin() + axis + 1, dims.end()});
  return {Product(dims) / (size * inner), size, inner};
}

std::optional<OperandCuts> CutOperands(const Node& node, const Cut& cut) {
  if (node.memory[0] != MemoryKind::kDevice) return std::nullopt;
  if (node.Is<ReshapeOp>()) {
    const std::optional<Cut> same =
        Reshaped(cut, DimsOf(node.shapes[0]), node.operands[0].dims());
    return same ? std::optional(OperandCuts{same}) : std::nullopt;
  }
  if (node.Is<ViewOp>()) return CutView(node, cut);
  if (node.Is<GemmOp>()) return CutGemm(node, cut);
  if (node.Is<ReduceOp>()) {
    const Dims kept =
        OtherAxes(node.operands[0].rank(), node.As<ReduceOp>().axes);
    return CutArrays(node, Along(kept[cut.axis], cut));
  }
  if (node.Is<ScanOp>() && cut.axis != 1) {
    return OperandCuts{cut, Along(cut.axis == 0 ? 1 : 2, cut), std::nullopt};
  }
  if (KeepsSlicesApart(node, cut.axis)) return CutArrays(node, cut);
  return std::nullopt;
}

std::optional<Cut> CutResults(const Node& node, Tensor operand,
                              const Cut& cut) {
  if (node.shapes.empty()) return std::nullopt;
  const Dims dims = DimsOf(node.shapes[0]);
  if (node.Is<ReshapeOp>()) return Reshaped(cut, operand.dims(), dims);
  const size_t position =
      std::ranges::find(node.operands, operand) - node.operands.begin();
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] != operand.dim(cut.axis)) continue;
    const std::optional<OperandCuts> cuts = CutOperands(node, Along(axis, cut));
    if (cuts && (*cuts)[position] == cut) return Along(axis, cut);
  }
  return std::nullopt;
}

}  // namespace sluice::compiler
