// Writes the run's replica number.

#include <memory>
#include <string>
#include <utility>

#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/thunk_proto.h"

namespace sluice::internal {
namespace {

class ReplicaIdThunk final : public Thunk {
 public:
  ReplicaIdThunk(ThunkInfo info, ShapedSlice to)
      : Thunk(std::move(info)), to_(std::move(to)) {}

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    SLUICE_ASSIGN_OR_RETURN(ShapedSlice to,
                            reader.ReadSlice(proto.replica_id().destination()));
    SLUICE_RETURN_IF_ERROR(ExpectOnDevice(to));
    if (!IsOneOf(to.shape, {ElementType::kS32, ElementType::kU32})) {
      return InvalidArgument(to, " is not one s32 or u32");
    }
    return std::make_unique<ReplicaIdThunk>(std::move(info), std::move(to));
  }

  // A graph would keep the number of the run that recorded it.
  ThunkEffects effects() const override { return {.writes = {&to_}}; }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    return stream.Fill(run.Address(to_), to_.size(), run.info().replica);
  }

  Work Workload() const override { return {.bytes = Thunk::Workload().bytes}; }

 private:
  std::string Summary() const override { return "replica id"; }

  void FillProto(ThunkProto& proto) const override {
    *proto.mutable_replica_id()->mutable_destination() = internal::ToProto(to_);
  }

  const ShapedSlice to_;
};

SLUICE_REGISTER_THUNK(kReplicaId, ReplicaIdThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
