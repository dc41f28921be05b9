#include "sluice/compiler/codegen/elements.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/compiler/codegen/scalars.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// Adds `0 <= x && x <= most` to a test, or as much of it as the range of `x`
// leaves open.
void AndWithin(Statement& test, const Affine& x, int64_t most) {
  const Expression value = x.ToExpression();
  const auto add = [&](const std::string& comparison, const Affine& bound) {
    std::string& text = test.expression.text;
    absl::StrAppend(&text, text.empty() ? "" : " && ", value.text, comparison);
    test.expression.DependOn(value);
    test.bounds.push_back(bound);
  };
  if (x.least() < 0) add(" >= 0", x);
  if (x.most() > most) add(absl::StrCat(" <= ", most), x + -(most + 1));
}

Statement AccessTo(std::string array, size_t argument, ElementType type,
                   const Index& index) {
  const Affine address = Flatten(index);
  Statement access = ValueOf(type, address.ToExpression());
  access.kind = Statement::Kind::kLoad;
  access.expression.text =
      absl::StrCat(array, "[", access.expression.text, "]");
  access.argument = static_cast<int>(argument);
  access.array = std::move(array);
  access.address = address;
  return access;
}

}  // namespace

Statement ValueOf(ElementType type, const Expression& expression) {
  return {.type = std::string(TypeName(type)),
          .bytes = static_cast<int>(HostByteWidth(type)),
          .expression = expression};
}

Statement CallStatement(const Node& map,
                        const std::vector<Expression>& arguments) {
  Statement call = ValueOf(map.shapes[0].element_type());
  std::vector<std::string> texts;
  for (const Expression& argument : arguments) {
    call.expression.DependOn(argument);
    texts.push_back(argument.text);
  }
  call.expression.text = CallOf(map, std::move(texts));
  call.work = WorkOf(map.As<MapOp>().function);
  return call;
}

Elements::Elements(const Instruction& kernel, Statements& statements,
                   IndexMath& math)
    : kernel_(kernel), statements_(statements), math_(math) {
  for (size_t i = kernel.updated_count(); i < kernel.inputs.size(); ++i) {
    inputs_[kernel.inputs[i]] = i - kernel.updated_count();
  }
}

Expression Elements::At(Tensor x, const Index& index) {
  if (x.size() == 1 && !index.empty()) return At(x, {});
  if (!kernel_.members.contains(x.node))
    return statements_.Define(Input(x, index));
  if (x.node->Is<ReduceOp, ScanOp>()) return totals_.at(x);
  if (x.is_splat()) return {LiteralOf(x)};
  return statements_.Once(absl::StrCat(reinterpret_cast<uintptr_t>(x.node), "@",
                                       Flatten(index).ToExpression().text),
                          [&] { return Compute(x, index); });
}

Statement Elements::Input(Tensor x, const Index& index) const {
  const size_t number = inputs_.at(x);
  return AccessTo(absl::StrCat("in", number), number, x.type(), index);
}

Statement Elements::Output(size_t number, const Index& index) const {
  return AccessTo(absl::StrCat("out", number),
                  kernel_.inputs.size() - kernel_.updated_count() + number,
                  kernel_.outputs[number].type(), index);
}

Expression Elements::Compute(Tensor x, const Index& index) {
  const Node& node = *x.node;
  if (node.Is<IotaOp>()) {
    return statements_.Define(ValueOf(
        x.type(), math_.Coordinate(index, x.dims(), node.As<IotaOp>().axis)
                      .ToExpression()));
  }
  if (node.Is<ReshapeOp>()) return At(node.operands[0], index);
  if (node.Is<ViewOp>()) {
    return At(node.operands[0],
              Follow(node, x.dims(), index, Offsets(node, index)));
  }
  if (node.Is<PadOp>()) return Padded(node, index);
  if (node.Is<ConcatenateOp>()) return Concatenated(node, index, 0);
  std::vector<Expression> arguments;
  for (const Tensor& operand : node.operands)
    arguments.push_back(At(operand, index));
  return statements_.Define(CallStatement(node, arguments));
}

std::vector<Expression> Elements::Offsets(const Node& node,
                                          const Index& index) {
  std::vector<Expression> offsets;
  for (size_t i = node.operands.size() - node.view_map()->offset_axes.size();
       i < node.operands.size(); ++i) {
    offsets.push_back(At(node.operands[i], index));
  }
  return offsets;
}

Index Elements::Follow(const Node& node, const Dims& dims, const Index& index,
                       const std::vector<Expression>& offsets) {
  const ViewMap& map = *node.view_map();
  const Dims array = node.operands[0].dims();
  Index place;
  for (size_t axis = 0; axis < array.size(); ++axis) {
    place.push_back({map.starts[axis], array[axis]});
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    if (map.axes[i] == ViewMap::kNoAxis) continue;
    Affine& value = place[map.axes[i]].value;
    value = value + math_.Coordinate(index, dims, i) * map.strides[i];
  }
  const Dims largest = LargestOffsets(map, dims, array);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const int64_t most = largest[map.offset_axes[i]];
    if (most == 0) continue;
    Expression clamped = offsets[i];
    clamped.text = absl::StrCat("ClampOffset(", clamped.text, ", ", most, ")");
    Affine& value = place[map.offset_axes[i]].value;
    value = value + Affine(statements_.Define("Index", clamped), most);
  }
  return place;
}

Expression Elements::Padded(const Node& pad, const Index& index) {
  const Tensor array = pad.operands[0];
  const Dims dims = DimsOf(pad.shapes[0]);
  Statement inside;
  Index place;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int64_t stride = pad.As<PadOp>().strides[axis];
    const Affine spread =
        math_.Coordinate(index, dims, axis) + -pad.As<PadOp>().starts[axis];
    AndWithin(inside, spread, (array.dim(axis) - 1) * stride);
    AndWithin(inside, math_.Modulo(spread, stride), 0);
    place.push_back({math_.Divide(spread, stride), array.dim(axis)});
  }
  Expression filler = At(pad.operands[1], {});
  return statements_.Choose(
      ValueOf(array.type()), inside, [&] { return At(array, place); },
      [&] { return filler; });
}

Expression Elements::Concatenated(const Node& node, const Index& index,
                                  size_t first_part) {
  const int64_t axis = node.As<ConcatenateOp>().axis;
  const Dims dims = DimsOf(node.shapes[0]);
  const Tensor part = node.operands[first_part];
  Index place;
  for (int i = 0; i < part.rank(); ++i) {
    place.push_back({math_.Coordinate(index, dims, i), part.dim(i)});
  }
  const Affine along = place[axis].value;
  int64_t start = 0;
  for (size_t i = 0; i < first_part; ++i) start += node.operands[i].dim(axis);
  place[axis].value = along + -start;
  const int64_t end = start + part.dim(axis);
  const auto here = [&] { return At(part, place); };
  const auto later = [&] { return Concatenated(node, index, first_part + 1); };
  if (end == dims[axis] || along.most() < end) return here();
  if (along.least() >= end) return later();
  Statement before = {.expression = along.ToExpression(),
                      .bounds = {along + -end}};
  absl::StrAppend(&before.expression.text, " < ", end);
  return statements_.Choose(ValueOf(part.type()), before, here, later);
}

}  // namespace sluice::compiler
