// A reduction of a whole array, of its trailing dimensions, or of segments.

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/thunks/kinds/array_op_thunk.h"

namespace sluice::internal {
namespace {

class ReduceThunk final : public ArrayOpThunk {
 public:
  using ArrayOpThunk::ArrayOpThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    auto thunk = std::make_unique<ReduceThunk>(std::move(info));
    SLUICE_RETURN_IF_ERROR(thunk->Read(reader, proto.reduce()));
    return thunk;
  }

 private:
  absl::Status Read(const ThunkReader& reader, const ReduceThunkProto& proto) {
    SLUICE_ASSIGN_OR_RETURN(input_,
                            ReadArray(reader, proto.input(), "the input"));
    SLUICE_ASSIGN_OR_RETURN(output_,
                            ReadArray(reader, proto.output(), "the output"));
    const Shape& in = input_.shape;
    const Shape& out = output_.shape;
    if (proto.has_offsets()) {
      SLUICE_RETURN_IF_ERROR(ReadOffsets(reader, proto.offsets()));
    } else if (out != Shape(in.element_type(),
                            in.dimensions().subspan(0, out.rank()))) {
      return InvalidArgument(
          "cannot reduce ", input_, " into ", output_,
          ", which must have its type and its leading dimensions");
    }
    config_ = MeasureArrayOp(ArrayOpConfig::Kind::kReduce, in, out,
                             second_input_ ? &second_input_->shape : nullptr);
    SLUICE_RETURN_IF_ERROR(SetReduction(proto.reduction()));
    return Finish(reader, proto);
  }

  absl::Status ReadOffsets(const ThunkReader& reader, const SliceProto& proto) {
    SLUICE_ASSIGN_OR_RETURN(second_input_,
                            ReadArray(reader, proto, "the offsets"));
    const Shape& offsets = second_input_->shape;
    if (offsets.rank() != 1 || offsets.element_count() == 0 ||
        (offsets.element_type() != ElementType::kS32 &&
         offsets.element_type() != ElementType::kS64)) {
      return InvalidArgument(
          "the offsets must be a vector of at least one s32 or s64, not ",
          *second_input_);
    }
    if (input_.shape.rank() != 1) {
      return InvalidArgument("only a vector has segments, unlike ", input_);
    }
    const Shape expected(input_.shape.element_type(),
                         {offsets.element_count() - 1});
    if (output_.shape == expected) return absl::OkStatus();
    return InvalidArgument("the offsets ", *second_input_, " give ", expected,
                           ", but the output is ", output_);
  }

  std::string Summary() const override {
    return absl::StrCat("reduce", second_input_ ? " segments" : "", ", ",
                        ReductionName());
  }

  void FillProto(ThunkProto& thunk_proto) const override {
    ReduceThunkProto& proto = *thunk_proto.mutable_reduce();
    proto.set_reduction(reduction());
    *proto.mutable_input() = internal::ToProto(input_);
    *proto.mutable_output() = internal::ToProto(output_);
    if (second_input_) {
      *proto.mutable_offsets() = internal::ToProto(*second_input_);
    }
    if (scratch_) *proto.mutable_scratch() = internal::ToProto(*scratch_);
  }
};

SLUICE_REGISTER_THUNK(kReduce, ReduceThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
