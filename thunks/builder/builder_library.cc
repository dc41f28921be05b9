// The builder's matrix products, sorts, reductions, scans and routines. It
// makes what it can of bad operands, and leaves explaining them to the thunks.

#include <algorithm>
#include <cstdint>
#include <variant>
#include <vector>

#include "sluice/thunks/builder/builder_state.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/kinds/array_op_thunk.h"
#include "sluice/thunks/kinds/routine_call.h"
#include "sluice/thunks/kinds/routine_proto.h"
#include "sluice/thunks/program_builder.h"

namespace sluice {
namespace {

using internal::ArrayOpConfig;
using internal::InvalidArgument;
using internal::MeasureArrayOp;
using Kind = ArrayOpConfig::Kind;

Shape ProductShape(const Shape& a, const Shape& b, const GemmOptions& options) {
  if (a.rank() < 2 || b.rank() < 2) return a;
  const auto longer = (a.rank() >= b.rank() ? a : b).dimensions();
  Dimensions dimensions(longer.begin(), longer.end() - 2);
  dimensions.push_back(a.dimensions().last(2)[options.transpose_a]);
  dimensions.push_back(b.dimensions().last(2)[!options.transpose_b]);
  return {a.element_type(), dimensions};
}

Value Scratch(ProgramBuilder& builder, const ArrayOpConfig& config) {
  const bool fits = config.input_count() <= ArrayOpConfig::kMaxElements;
  return builder.Temporary(
      U8({fits ? static_cast<int64_t>(config.scratch_bytes()) : 0}));
}

// Adds a sort of the keys alone. `state` is the builder's, of a private type.
SortThunkProto& AddSort(ProgramBuilder& builder, auto& state, const Value& keys,
                        const Value& sorted_keys, const SortOptions& options) {
  const Value scratch =
      Scratch(builder, MeasureArrayOp(Kind::kSort, keys.shape(), keys.shape()));
  SortThunkProto& proto = *state.AddThunk().mutable_sort();
  *proto.mutable_keys() = state.SliceOf(keys);
  *proto.mutable_sorted_keys() = state.SliceOf(sorted_keys);
  *proto.mutable_scratch() = state.SliceOf(scratch);
  proto.set_descending(options.descending);
  proto.set_only_for_gpu(options.only_for_gpu);
  return proto;
}

}  // namespace

Value ProgramBuilder::Gemm(const Value& a, const Value& b,
                           const GemmOptions& options) {
  if (options.beta != 0 && !options.out) {
    state_->Fail(InvalidArgument("a product with a beta needs an `out`"));
  }
  Value out = options.out
                  ? *options.out
                  : Temporary(ProductShape(a.shape_, b.shape_, options));
  GemmThunkProto& proto = *state_->AddThunk().mutable_gemm();
  *proto.mutable_a() = state_->SliceOf(a);
  *proto.mutable_b() = state_->SliceOf(b);
  *proto.mutable_c() = state_->SliceOf(out);
  if (options.bias) *proto.mutable_bias() = state_->SliceOf(*options.bias);
  proto.set_transpose_a(options.transpose_a);
  proto.set_transpose_b(options.transpose_b);
  proto.set_alpha(options.alpha);
  proto.set_beta(options.beta);
  proto.set_precision(
      static_cast<GemmThunkProto::Precision>(options.precision));
  return out;
}

Value ProgramBuilder::Sort(const Value& keys, const SortOptions& options) {
  Value sorted = Temporary(keys.shape_);
  AddSort(*this, *state_, keys, sorted, options);
  return sorted;
}

SortedPairs ProgramBuilder::SortPairs(const Value& keys, const Value& values,
                                      const SortOptions& options) {
  SortedPairs sorted = {Temporary(keys.shape_), Temporary(values.shape_)};
  SortThunkProto& proto = AddSort(*this, *state_, keys, sorted.keys, options);
  *proto.mutable_values() = state_->SliceOf(values);
  *proto.mutable_sorted_values() = state_->SliceOf(sorted.values);
  return sorted;
}

Value ProgramBuilder::Reduce(Reduction reduction, const Value& input,
                             const ReduceOptions& options) {
  const Shape& in = input.shape_;
  const Shape* offsets = options.offsets ? &options.offsets->shape_ : nullptr;
  if (options.batch_rank < 0 || options.batch_rank > in.rank()) {
    state_->Fail(InvalidArgument("a reduction of ", in, " cannot keep ",
                                 options.batch_rank, " dimensions"));
  } else if (offsets != nullptr && options.batch_rank != 0) {
    state_->Fail(
        InvalidArgument("a reduction takes offsets or a batch_rank, not both"));
  }
  Value out = Temporary(
      offsets != nullptr
          ? Shape(in.element_type(),
                  {std::max<int64_t>(offsets->element_count() - 1, 0)})
          : Shape(in.element_type(),
                  in.dimensions().subspan(0, options.batch_rank)));
  const Value scratch =
      Scratch(*this, MeasureArrayOp(Kind::kReduce, in, out.shape_, offsets));
  ReduceThunkProto& proto = *state_->AddThunk().mutable_reduce();
  proto.set_reduction(static_cast<ReductionProto>(reduction));
  *proto.mutable_input() = state_->SliceOf(input);
  *proto.mutable_output() = state_->SliceOf(out);
  if (options.offsets) {
    *proto.mutable_offsets() = state_->SliceOf(*options.offsets);
  }
  *proto.mutable_scratch() = state_->SliceOf(scratch);
  return out;
}

Value ProgramBuilder::Scan(Reduction reduction, const Value& input,
                           const ScanOptions& options) {
  Value out = Temporary(input.shape_);
  const Value scratch =
      Scratch(*this, MeasureArrayOp(Kind::kScan, input.shape_, out.shape_));
  ScanThunkProto& proto = *state_->AddThunk().mutable_scan();
  proto.set_reduction(static_cast<ReductionProto>(reduction));
  *proto.mutable_input() = state_->SliceOf(input);
  *proto.mutable_output() = state_->SliceOf(out);
  *proto.mutable_scratch() = state_->SliceOf(scratch);
  proto.set_exclusive(options.exclusive);
  return out;
}

std::vector<Value> ProgramBuilder::Call(const Routine& routine,
                                        absl::Span<const Value> inputs) {
  std::vector<Shape> shapes;
  for (const Value& input : inputs) shapes.push_back(input.shape_);
  const auto call = internal::DescribeCall(routine, shapes);
  if (!call.ok()) {
    state_->Fail(call.status());
    // The caller will index these before Build reports the mistake.
    const size_t count = std::holds_alternative<routine::TopK>(routine) ? 2 : 1;
    return std::vector(count, Temporary(U8({0})));
  }
  std::vector<Value> outputs;
  for (const Shape& shape : call->outputs) outputs.push_back(Temporary(shape));
  const Value scratch = Temporary(U8({call->scratch_bytes}));
  RoutineThunkProto& proto = *state_->AddThunk().mutable_routine();
  internal::SetRoutine(routine, proto);
  state_->AppendSlices(inputs, *proto.mutable_inputs());
  state_->AppendSlices(outputs, *proto.mutable_outputs());
  *proto.mutable_scratch() = state_->SliceOf(scratch);
  return outputs;
}

}  // namespace sluice
