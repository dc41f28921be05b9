#include "sluice/compiler/codegen/body.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sluice/compiler/codegen/elements.h"
#include "sluice/compiler/codegen/index.h"
#include "sluice/compiler/codegen/scalars.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrCat;

// Indices are 32 bits wide if all sizes are below this, which leaves room to
// add a few of them.
constexpr int64_t kLongIndex = 1 << 28;

// A user's combiner is applied in row-major order over up to this many
// elements, which covers the windows of a pooling.
constexpr int64_t kLargestWindow = 4096;

// Over up to this many, it is not split into blocks either, so its initial
// value is used only once.
constexpr int64_t kLongestUnblocked = 256;

// Whether a reduction adds real or complex numbers, and so rounds.
bool AddsInexactly(const Node& node) {
  if (!node.regions.empty()) {
    return std::ranges::any_of(
        node.regions[0]->nodes, [](const std::unique_ptr<Node>& inner) {
          return inner->Is<MapOp>() && AddsInexactly(*inner);
        });
  }
  const bool adds = node.Is<ReduceOp>()
                        ? node.As<ReduceOp>().monoid == Function::kAdd
                        : node.Applies(Function::kAdd);
  return adds && IsReal(PartOf(node.shapes[0].element_type()));
}

// The fewest loops that cover the root's elements. WriteBody splits them again
// where that simplifies an index.
std::vector<Loop> MergedLoops(const Node& root) {
  Dims dims = DimsOf(root.shapes[0]);
  Dims serial;
  if (root.Is<ReduceOp>()) {
    dims = root.operands[0].dims();
    serial = root.As<ReduceOp>().axes;
  } else if (root.Is<UpdateOp>()) {
    dims = root.operands[root.shapes.size()].dims();
    // Updates that may collide are applied one after another.
    const auto& [map, kind] = root.As<UpdateOp>();
    for (int64_t i = 0; kind == UpdateKind::kScatter && i < std::ssize(dims);
         ++i) {
      const int64_t axis = map.axes[i];
      if (axis == ViewMap::kNoAxis || Contains(map.offset_axes, axis)) {
        serial.push_back(i);
      }
    }
  }
  std::vector<Loop> loops;
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (dims[i] == 1) continue;
    if (loops.empty() || loops.back().is_serial != Contains(serial, i)) {
      loops.push_back({1, Contains(serial, i)});
    }
    loops.back().extent *= dims[i];
  }
  if (loops.empty()) loops.push_back({1, false});
  return loops;
}

// Statements that set each of `targets` from the old values and the new ones.
std::string Combine(const Node& root, const std::vector<std::string>& targets,
                    const std::vector<std::string>& values) {
  const size_t count = targets.size();
  const auto old = [&](size_t i) {
    return StrCat(TypeName(root.shapes[i].element_type()), "(", targets[i],
                  ")");
  };
  if (root.regions.empty()) {
    return StrCat(targets[0], " = ",
                  root.Is<UpdateOp>()
                      ? values[0]
                      : StrCat(NameOf(*root.As<ReduceOp>().monoid), "(", old(0),
                               ", ", values[0], ")"),
                  ";\n");
  }
  const Graph& combiner = *root.regions[0];
  absl::flat_hash_map<const Node*, std::string> names;
  std::string text;
  for (const auto& node : combiner.nodes) {
    std::string value;
    if (node->Is<ParameterOp>()) {
      const size_t i = node->As<ParameterOp>().operand;
      value = i < count ? old(i) : values[i - count];
    } else if (node->Is<ConstantOp>()) {
      value = LiteralOf({node.get()});
    } else {
      std::vector<std::string> arguments;
      for (const Tensor& x : node->operands)
        arguments.push_back(names.at(x.node));
      value = CallOf(*node, std::move(arguments));
    }
    const std::string name = StrCat("part", names.size());
    StrAppend(&text, "const ", TypeName(node->shapes[0].element_type()), " ",
              name, " = ", value, ";\n");
    names[node.get()] = name;
  }
  for (size_t i = 0; i < count; ++i) {
    StrAppend(&text, targets[i], " = ", names.at(combiner.results[i].node),
              ";\n");
  }
  return text;
}

// Fills in the statements of a body whose loops are given.
class BodyWriter {
 public:
  BodyWriter(const Instruction& kernel, Body& body)
      : kernel_(kernel),
        root_(*kernel.node),
        body_(body),
        statements_(3 +
                    std::count_if(body.loops.begin(), body.loops.end() - 1,
                                  [](Loop loop) { return loop.is_serial; })),
        math_(statements_),
        elements_(kernel, statements_, math_) {
    int serial_level = 1;
    for (int i = 0; i < std::ssize(body.loops); ++i) {
      const auto [extent, is_serial] = body.loops[i];
      const bool nests = is_serial || i + 1 == std::ssize(body.loops);
      const Expression counter = {StrCat("i", i), nests ? ++serial_level : 1};
      index_.push_back({Affine(counter, extent - 1, i), extent});
      if (!is_serial) parallel_.push_back(index_.back());
    }
  }

  // Every read comes before every write, so an output may be an input. If it
  // returns a split, the caller makes that and starts again.
  std::optional<IndexMath::Split> Write() {
    std::string writes;
    size_t first = 0;
    if (root_.Is<ReduceOp, UpdateOp>()) {
      writes = root_.Is<ReduceOp>() ? Reduce() : Update();
      first = root_.shapes.size();
    }
    for (size_t i = first; i < kernel_.outputs.size(); ++i) {
      StrAppend(&writes, Output(i, index_), " = ",
                elements_.At(kernel_.outputs[i], index_).text, ";\n");
    }
    body_.levels = statements_.levels();
    body_.levels.back() += writes;
    return math_.wanted_split();
  }

 private:
  static std::string Output(size_t i, const Index& index) {
    return StrCat("out", i, "[", Flatten(index).ToExpression().text, "]");
  }

  std::string Reduce() {
    const size_t count = root_.shapes.size();
    std::vector<std::string> totals;
    std::vector<std::string> nexts;
    std::string text;
    for (size_t i = 0; i < count; ++i) {
      const ElementType type = root_.shapes[i].element_type();
      body_.totals.push_back(
          {std::string(StoredTypeName(type)),
           elements_.At(root_.operands[count + i], {}).text});
      totals.push_back(StrCat("total", i, "[lane]"));
      nexts.push_back(StrCat("next", i));
      StrAppend(&text, "const ", TypeName(type), " ", nexts[i], " = ",
                elements_.At(root_.operands[i], index_).text, ";\n");
      StrAppend(&body_.store, Output(i, parallel_), " = ", totals[i], ";\n");
      nexts[i] = StrCat(TypeName(type), "(", nexts[i], ")");
    }
    body_.merge = Combine(root_, totals, nexts);
    body_.may_reorder =
        root_.regions.empty() || body_.Iterations(true) > kLargestWindow;
    body_.adds_in_blocks =
        AddsInexactly(root_) &&
        (root_.regions.empty() || body_.Iterations(true) > kLongestUnblocked);
    return text + body_.merge;
  }

  std::string Update() {
    const size_t count = root_.shapes.size();
    const Dims dims = root_.operands[count].dims();
    const std::vector<Expression> offsets = elements_.Offsets(root_, index_);
    const Index place = elements_.Follow(root_, dims, index_, offsets);
    std::vector<std::string> targets;
    std::vector<std::string> values;
    for (size_t i = 0; i < count; ++i) {
      targets.push_back(Output(i, place));
      values.push_back(elements_.At(root_.operands[count + i], index_).text);
    }
    std::string text = Combine(root_, targets, values);
    const auto& [map, kind] = root_.As<UpdateOp>();
    if (kind == UpdateKind::kWindow || offsets.empty()) return text;
    const Dims largest = LargestOffsets(map, dims, root_.operands[0].dims());
    std::vector<std::string> tests;
    for (size_t i = 0; i < offsets.size(); ++i) {
      tests.push_back(StrCat("IsWithin(", offsets[i].text, ", ",
                             largest[map.offset_axes[i]], ")"));
    }
    return StrCat("if (", absl::StrJoin(tests, " && "), ") {\n", text, "}\n");
  }

  const Instruction& kernel_;
  const Node& root_;
  Body& body_;
  Statements statements_;
  IndexMath math_;
  Elements elements_;
  Index index_;     // The counters of all the loops.
  Index parallel_;  // Those of the parallel loops alone.
};

// Negative padding, for one, can reach far outside both arrays.
bool ReachesFar(const Dims& starts, const Dims& strides) {
  const auto is_far = [](int64_t n) { return std::abs(n) >= kLongIndex; };
  return std::ranges::any_of(starts, is_far) ||
         std::ranges::any_of(strides, is_far);
}

bool HasLongIndex(const Instruction& kernel) {
  const auto is_long = [](Tensor x) { return x.size() >= kLongIndex; };
  return std::ranges::any_of(kernel.members, [&](const Node* node) {
    const ViewMap* map = node->view_map();
    const auto* pad = std::get_if<PadOp>(&node->op);
    return node->shapes[0].element_count() >= kLongIndex ||
           std::ranges::any_of(node->operands, is_long) ||
           (map != nullptr && ReachesFar(map->starts, map->strides)) ||
           (pad != nullptr && ReachesFar(pad->starts, pad->strides));
  });
}

}  // namespace

int64_t Body::Iterations(bool serial) const {
  int64_t iterations = 1;
  for (const Loop& loop : loops)
    iterations *= loop.is_serial == serial ? loop.extent : 1;
  return iterations;
}

std::string_view Body::IndexTypes() const {
  return has_long_index ? "using Index = s64;\nusing Natural = u64;\n"
                        : "using Index = s32;\nusing Natural = u32;\n";
}

Body WriteBody(const Instruction& kernel) {
  std::vector<Loop> loops = MergedLoops(*kernel.node);
  while (true) {
    Body body = {.loops = loops, .has_long_index = HasLongIndex(kernel)};
    const std::optional<IndexMath::Split> split =
        BodyWriter(kernel, body).Write();
    if (!split) return body;
    const auto outer = loops.begin() + split->loop;
    outer->extent /= split->extent;
    loops.insert(outer + 1, {split->extent, outer->is_serial});
  }
}

}  // namespace sluice::compiler
