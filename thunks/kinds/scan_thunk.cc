// The running reduction of each row.

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/thunks/kinds/array_op_thunk.h"

namespace sluice::internal {
namespace {

class ScanThunk final : public ArrayOpThunk {
 public:
  using ArrayOpThunk::ArrayOpThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    auto thunk = std::make_unique<ScanThunk>(std::move(info));
    SLUICE_RETURN_IF_ERROR(thunk->Read(reader, proto.scan()));
    return thunk;
  }

 private:
  absl::Status Read(const ThunkReader& reader, const ScanThunkProto& proto) {
    SLUICE_ASSIGN_OR_RETURN(input_,
                            ReadArray(reader, proto.input(), "the input"));
    SLUICE_ASSIGN_OR_RETURN(output_,
                            ReadArray(reader, proto.output(), "the output"));
    if (input_.shape.rank() == 0) {
      return InvalidArgument("the input ", input_, " has no dimension to scan");
    }
    if (output_.shape != input_.shape) {
      return InvalidArgument("cannot scan ", input_, " into ", output_);
    }
    config_ =
        MeasureArrayOp(ArrayOpConfig::Kind::kScan, input_.shape, output_.shape);
    config_.exclusive = proto.exclusive();
    SLUICE_RETURN_IF_ERROR(SetReduction(proto.reduction()));
    return Finish(reader, proto);
  }

  std::string Summary() const override {
    return absl::StrCat(config_.exclusive ? "exclusive scan, " : "scan, ",
                        ReductionName());
  }

  void FillProto(ThunkProto& thunk_proto) const override {
    ScanThunkProto& proto = *thunk_proto.mutable_scan();
    proto.set_reduction(reduction());
    *proto.mutable_input() = internal::ToProto(input_);
    *proto.mutable_output() = internal::ToProto(output_);
    proto.set_exclusive(config_.exclusive);
    if (scratch_) *proto.mutable_scratch() = internal::ToProto(*scratch_);
  }
};

SLUICE_REGISTER_THUNK(kScan, ScanThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
