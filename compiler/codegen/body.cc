#include "sluice/compiler/codegen/body.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "sluice/compiler/codegen/elements.h"
#include "sluice/compiler/codegen/index.h"
#include "sluice/compiler/codegen/scalars.h"
#include "sluice/compiler/ir/members.h"
#include "sluice/compiler/ir/scatters.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrCat;
using Expressions = std::vector<Expression>;

// Indices are 32 bits wide if all sizes are below this, which leaves room to
// add a few of them.
constexpr int64_t kLongIndex = 1 << 28;

// A user's combiner over up to this many elements is not split into blocks, so
// its initial value is used only once.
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

// Applies the node's combiner to the old values and then the new ones. `define`
// gives each step a variable.
Expressions Combine(const Node& node, const Expressions& values,
                    absl::FunctionRef<Expression(const Statement&)> define) {
  if (node.regions.empty()) {
    if (node.Is<UpdateOp>()) return {values[1]};
    return {{StrCat(NameOf(*node.As<ReduceOp>().monoid), "(", values[0].text,
                    ", ", values[1].text, ")")}};
  }
  const Graph& combiner = *node.regions[0];
  absl::flat_hash_map<const Node*, Expression> known;
  const auto find = [&](const Tensors& tensors) {
    Expressions found;
    for (const Tensor& x : tensors) found.push_back(known.at(x.node));
    return found;
  };
  for (const auto& step : combiner.nodes) {
    Expression value = step->Is<ParameterOp>()
                           ? values[step->As<ParameterOp>().operand]
                       : step->Is<ConstantOp>()
                           ? Expression{LiteralOf({step.get()})}
                           : define(CallStatement(*step, find(step->operands)));
    known[step.get()] = std::move(value);
  }
  return find(combiner.results);
}

// Statements that combine each `nextN` into `totalN`, for N from `first` on.
std::string MergeText(const Node& node, int first) {
  const int count = static_cast<int>(node.shapes.size());
  Expressions values;
  for (int i = 0; i < 2 * count; ++i) {
    values.push_back({StrCat(TypeName(node.shapes[i % count].element_type()),
                             i < count ? "(total" : "(next", first + i % count,
                             i < count ? "[lane])" : ")")});
  }
  std::string text;
  int steps = 0;
  const auto define = [&](const Statement& step) -> Expression {
    std::string name = StrCat("step", first, "_", steps++);
    StrAppend(&text, "const ", step.type, " ", name, " = ",
              step.expression.text, ";\n");
    return {std::move(name)};
  };
  Expressions results = Combine(node, values, define);
  // One result may be another's old value.
  for (int i = 0; count > 1 && i < count; ++i) {
    results[i] = define(ValueOf(node.shapes[i].element_type(), results[i]));
  }
  for (int i = 0; i < count; ++i) {
    StrAppend(&text, "total", first + i, "[lane] = ", results[i].text, ";\n");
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
        math_(statements_),
        elements_(kernel, statements_, math_) {
    const bool backwards = root_.Is<ScanOp>() && root_.As<ScanOp>().backwards;
    result_.push_back({Affine({"part", kOnPart}, body.parts - 1), body.parts});
    for (int i = 0; i < std::ssize(body.loops); ++i) {
      const Loop& loop = body.loops[i];
      Affine counter({StrCat("i", i), OnlyLoop(i)}, loop.extent - 1, i);
      if (backwards && loop.is_serial)
        counter = counter * -1 + (loop.extent - 1);
      index_.push_back({counter, loop.extent});
      if (!loop.is_serial) result_.push_back(index_.back());
    }
  }

  // If it returns a split, the caller makes that and starts again.
  std::optional<IndexMath::Split> Write() {
    body_.passes.resize(1);
    if (root_.Is<UpdateOp>()) {
      Update();
    } else {
      for (Node* node : MembersInOrder(kernel_)) {
        if (node->Is<ReduceOp>()) Reduce(*node);
        if (node->Is<ScanOp>()) Scan(*node);
      }
      StoreOutputs();
    }
    body_.statements = statements_.list();
    return math_.wanted_split();
  }

 private:
  // Gives the value a statement that nothing else uses.
  int Copy(ElementType type, const Expression& value) {
    return statements_.Add(ValueOf(type, value)).uses[0];
  }

  int PassOf(int statement) const { return statements_.list()[statement].pass; }

  LoopPass& PassNumbered(size_t pass) {
    body_.passes.resize(std::max(body_.passes.size(), pass + 1));
    return body_.passes[pass];
  }

  Total NewTotal(ElementType type, const Expression& initial,
                 const Expression& term) {
    return {totals_++, std::string(StoredTypeName(type)),
            static_cast<int>(HostByteWidth(type)), Copy(type, initial),
            Copy(type, term)};
  }

  int AddResult(Tensor x, const Index& varies_with, int pass) {
    Statement result = ValueOf(x.type());
    result.kind = Statement::Kind::kTotal;
    result.expression.loops =
        Flatten(varies_with).ToExpression().loops | kOnTotals;
    result.pass = pass;
    const Expression variable = statements_.Add(result);
    elements_.Supply(x, variable);
    return variable.uses[0];
  }

  void Reduce(Node& node) {
    const int count = static_cast<int>(node.shapes.size());
    std::vector<Total> totals;
    int number = 0;
    for (int i = 0; i < count; ++i) {
      const Expression initial = elements_.At(node.operands[count + i], {});
      const Total& total =
          totals.emplace_back(NewTotal(node.shapes[i].element_type(), initial,
                                       elements_.At(node.operands[i], index_)));
      number = std::max({number, PassOf(total.initial), PassOf(total.term)});
    }
    LoopPass& pass = PassNumbered(number);
    for (int i = 0; i < count; ++i) {
      totals[i].result = AddResult({&node, i}, result_, number + 1);
      pass.totals.push_back(totals[i]);
      pass.roots.push_back(totals[i].term);
    }
    pass.merge += MergeText(node, totals[0].number);
    pass.adds_in_blocks |=
        AddsInexactly(node) &&
        (node.regions.empty() || body_.Iterations(true) > kLongestUnblocked);
    body_.may_reorder = node.As<ReduceOp>().may_reorder;
  }

  void Scan(Node& node) {
    const ScanOp& op = node.As<ScanOp>();
    const ElementType type = node.shapes[0].element_type();
    const Expression start = elements_.At(node.operands[1], result_);
    Total total = NewTotal(type, start, elements_.At(node.operands[0], index_));
    total.result = AddResult({&node}, index_, 0);
    total.type = TypeName(type);
    body_.passes[0].roots.push_back(total.term);
    body_.scan = {total, std::string(NameOf(op.monoid)),
                  elements_.At(node.operands[2], {}).text, op.part_length,
                  op.monoid == Function::kAdd && IsReal(type)};
  }

  int Store(Statement access, int value) {
    access.kind = Statement::Kind::kStore;
    access.stored = value;
    access.expression.loops |= statements_.list()[value].expression.loops;
    return statements_.Add(std::move(access)).uses[0];
  }

  // Every read comes before every write.
  void StoreOutputs() {
    const int64_t size = body_.Iterations(true) * body_.Iterations(false);
    const auto is_final = [&](Tensor x) {
      return x.node->Is<ReduceOp>() || x.size() != size;
    };
    std::vector<int> values;
    for (const Tensor& x : kernel_.outputs) {
      values.push_back(
          Copy(x.type(), elements_.At(x, is_final(x) ? result_ : index_)));
      if (!is_final(x)) PassNumbered(PassOf(values.back()));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const bool comes_last = is_final(kernel_.outputs[i]);
      (comes_last ? body_.final_stores : body_.passes.back().roots)
          .push_back(Store(elements_.Output(i, comes_last ? result_ : index_),
                           values[i]));
    }
  }

  void Update() {
    const size_t count = root_.shapes.size();
    const Dims dims = root_.operands[count].dims();
    const Expressions offsets = elements_.Offsets(root_, index_);
    const Index place = elements_.Follow(root_, dims, index_, offsets);
    Expressions values(count);
    for (size_t i = 0; i < count; ++i) {
      const Tensor update = root_.operands[count + i];
      values.push_back(statements_.Add(
          ValueOf(update.type(), elements_.At(update, index_))));
    }
    const UpdateOp& op = root_.As<UpdateOp>();
    if (!op.sorted_axes.empty()) DescribeRuns(values[count].uses[0]);
    const auto apply = [&] {
      // Any iteration may change the array, so these stay inside every loop.
      const auto target = [&](size_t i) {
        Statement access = elements_.Output(i, place);
        access.expression.loops |= OnlyLoop(std::ssize(body_.loops)) - 1;
        return access;
      };
      for (size_t i = 0; i < count; ++i) values[i] = statements_.Add(target(i));
      const Expressions results = Combine(
          root_, values,
          [&](const Statement& step) { return statements_.Define(step); });
      std::vector<int> stored;
      for (size_t i = 0; i < count; ++i)
        stored.push_back(Copy(root_.shapes[i].element_type(), results[i]));
      for (size_t i = 0; i < count; ++i)
        body_.passes[0].roots.push_back(Store(target(i), stored[i]));
      return Expression();
    };
    if (op.kind == UpdateKind::kWindow || offsets.empty()) {
      apply();
      return;
    }
    const Dims largest = LargestOffsets(op.map, dims, root_.operands[0].dims());
    Statement is_inside;
    for (size_t i = 0; i < offsets.size(); ++i) {
      StrAppend(&is_inside.expression.text, i > 0 ? " && " : "", "IsWithin(",
                offsets[i].text, ", ", largest[op.map.offset_axes[i]], ")");
      is_inside.expression.DependOn(offsets[i]);
    }
    statements_.Under(is_inside, apply);
  }

  void DescribeRuns(int update) {
    const auto sorted = [&](size_t i) {
      return elements_.Input(root_.operands[2 * root_.shapes.size() + i], {})
          .array;
    };
    body_.runs = {sorted(0), sorted(1), SlicesByLevel(root_),
                  root_.regions.empty()};
    if (body_.runs->slices_by_level.size() == 1) return;
    const ElementType type = root_.shapes[0].element_type();
    body_.runs->sums = {.totals = {{.number = 0,
                                    .type = std::string(StoredTypeName(type)),
                                    .term = update}},
                        .merge = MergeText(root_, 0)};
  }

  const Instruction& kernel_;
  const Node& root_;
  Body& body_;
  Statements statements_;
  IndexMath math_;
  Elements elements_;
  Index index_;   // The counters of all the loops.
  Index result_;  // The part, and the counters of the parallel loops.
  int totals_ = 0;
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

LoopSet Body::SerialLoops() const {
  LoopSet serial = 0;
  for (int i = 0; i < std::ssize(loops); ++i) {
    if (loops[i].is_serial) serial |= OnlyLoop(i);
  }
  return serial;
}

std::vector<int> Body::AllRoots() const {
  std::vector<int> roots = final_stores;
  if (scan) roots.push_back(scan->total.initial);
  for (const LoopPass& pass : passes) {
    roots.insert(roots.end(), pass.roots.begin(), pass.roots.end());
    for (const Total& total : pass.totals) roots.push_back(total.initial);
  }
  return roots;
}

std::string_view Body::IndexTypes() const {
  return has_long_index ? "using Index = s64;\nusing Natural = u64;\n"
                        : "using Index = s32;\nusing Natural = u32;\n";
}

Body WriteBody(const Instruction& kernel) {
  Loops loops = LoopsOf(*kernel.node);
  while (true) {
    Body body = {.loops = loops,
                 .parts = PartsOf(*kernel.node),
                 .has_long_index = HasLongIndex(kernel)};
    const std::optional<IndexMath::Split> split =
        BodyWriter(kernel, body).Write();
    if (!split) return body;
    Loop inner = loops[split->loop];
    inner.extent = split->extent;
    loops[split->loop].extent /= split->extent;
    loops.insert(loops.begin() + split->loop + 1, inner);
  }
}

}  // namespace sluice::compiler
