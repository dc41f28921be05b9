// Fills a slice of device memory with a pattern.

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/thunk_proto.h"

namespace sluice::internal {
namespace {

class MemsetThunk final : public Thunk {
 public:
  MemsetThunk(ThunkInfo info, ShapedSlice to, uint32_t pattern)
      : Thunk(std::move(info)), to_(std::move(to)), pattern_(pattern) {}

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    SLUICE_ASSIGN_OR_RETURN(ShapedSlice to,
                            reader.ReadSlice(proto.memset().destination()));
    SLUICE_RETURN_IF_ERROR(ExpectOnDevice(to));
    const uint32_t pattern = proto.memset().pattern();
    if (!IsBytePattern(pattern) && (to.offset | to.size()) % 4 != 0) {
      return InvalidArgument("a four-byte pattern cannot fill ", to,
                             ", whose offset or size is no multiple of four");
    }
    return std::make_unique<MemsetThunk>(std::move(info), std::move(to),
                                         pattern);
  }

  ThunkEffects effects() const override {
    return {.writes = {&to_}, .only_enqueues = true};
  }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    if (to_.size() == 0) return absl::OkStatus();
    return stream.Fill(run.Address(to_), to_.size(), pattern_);
  }

  Work Workload() const override { return {.bytes = Thunk::Workload().bytes}; }

 private:
  std::string Summary() const override {
    return absl::StrCat("memset 0x", absl::Hex(pattern_, absl::kZeroPad8));
  }

  void FillProto(ThunkProto& proto) const override {
    *proto.mutable_memset()->mutable_destination() = internal::ToProto(to_);
    proto.mutable_memset()->set_pattern(pattern_);
  }

  const ShapedSlice to_;
  const uint32_t pattern_;
};

SLUICE_REGISTER_THUNK(kMemset, MemsetThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
