// A call of a library routine, such as an FFT or a factorisation.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/kinds/operation_thunk.h"
#include "sluice/thunks/kinds/routine_call.h"
#include "sluice/thunks/kinds/routine_proto.h"

namespace sluice::internal {
namespace {

class RoutineThunk final : public OperationThunk {
 public:
  using OperationThunk::OperationThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    reader.RequireFormatVersion(2);
    auto thunk = std::make_unique<RoutineThunk>(std::move(info));
    SLUICE_RETURN_IF_ERROR(thunk->Read(reader, proto.routine()));
    SLUICE_RETURN_IF_ERROR(thunk->CheckMemory());
    return thunk;
  }

  ThunkEffects effects() const override {
    ThunkEffects effects = {.reads = PointersTo(inputs_),
                            .writes = PointersTo(outputs_),
                            .only_enqueues = true,
                            .calls_library = true};
    if (scratch_) effects.writes.push_back(&*scratch_);
    return effects;
  }

  absl::Status Initialize(const LoadContext& context, Stream& stream) override {
    if (outputs_[0].size() == 0) return absl::OkStatus();
    SLUICE_ASSIGN_OR_RETURN(auto operation,
                            stream.PrepareRoutine(call_.config));
    std::vector<const ShapedSlice*> operands = PointersTo(inputs_);
    for (const ShapedSlice& output : outputs_) operands.push_back(&output);
    operands.push_back(scratch_ ? &*scratch_ : nullptr);
    Bind(std::move(operation), operands);
    return absl::OkStatus();
  }

  double Cost() const override { return call_.cost; }

  Work Workload() const override {
    return RoutineWork(call_, ShapesOf(inputs_));
  }

 private:
  absl::Status Read(const ThunkReader& reader, const RoutineThunkProto& proto) {
    SLUICE_ASSIGN_OR_RETURN(routine_, RoutineFromProto(proto));
    SLUICE_ASSIGN_OR_RETURN(inputs_, reader.ReadSlices(proto.inputs()));
    SLUICE_ASSIGN_OR_RETURN(outputs_, reader.ReadSlices(proto.outputs()));
    if (proto.has_scratch()) {
      SLUICE_ASSIGN_OR_RETURN(scratch_, reader.ReadSlice(proto.scratch()));
    }
    SLUICE_ASSIGN_OR_RETURN(call_, DescribeCall(routine_, ShapesOf(inputs_)));
    if (ShapesOf(outputs_) == call_.outputs) return absl::OkStatus();
    return InvalidArgument(call_.config.name, " gives (",
                           absl::StrJoin(call_.outputs, ", "), "), not (",
                           absl::StrJoin(ShapesOf(outputs_), ", "), ")");
  }

  absl::Status CheckMemory() const {
    const size_t size = scratch_ ? scratch_->size() : 0;
    if (std::cmp_less(size, call_.scratch_bytes)) {
      return InvalidArgument("it needs ", call_.scratch_bytes,
                             " bytes of scratch, but has ", size);
    }
    for (const ShapedSlice& input : inputs_) {
      SLUICE_RETURN_IF_ERROR(ExpectOnDevice(input));
    }
    for (const ThunkEffects all = effects(); const auto* written : all.writes) {
      SLUICE_RETURN_IF_ERROR(ExpectOnDevice(*written));
      for (const ShapedSlice& input : inputs_) {
        if (!written->Overlaps(input)) continue;
        return InvalidArgument("it writes ", *written, " and reads ", input,
                               ", which overlap");
      }
    }
    return absl::OkStatus();
  }

  std::string Summary() const override { return RoutineText(routine_); }

  void FillProto(ThunkProto& thunk_proto) const override {
    RoutineThunkProto& proto = *thunk_proto.mutable_routine();
    SetRoutine(routine_, proto);
    AppendProtos(inputs_, *proto.mutable_inputs());
    AppendProtos(outputs_, *proto.mutable_outputs());
    if (scratch_) *proto.mutable_scratch() = internal::ToProto(*scratch_);
  }

  Routine routine_;
  RoutineCall call_;
  std::vector<ShapedSlice> inputs_;
  std::vector<ShapedSlice> outputs_;
  std::optional<ShapedSlice> scratch_;
};

SLUICE_REGISTER_THUNK(kRoutine, RoutineThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
