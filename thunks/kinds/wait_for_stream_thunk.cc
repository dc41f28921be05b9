// Makes one compute stream wait for all work so far on another.

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/thunk_proto.h"

namespace sluice::internal {
namespace {

class WaitForStreamThunk final : public Thunk {
 public:
  WaitForStreamThunk(ThunkInfo info, int source)
      : Thunk(std::move(info)), source_(source) {}

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    return std::make_unique<WaitForStreamThunk>(
        std::move(info), proto.wait_for_stream().source());
  }

  ThunkEffects effects() const override { return {.other_stream = source_}; }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    return WaitForStream(stream, run.stream(source_));
  }

 private:
  std::string Summary() const override {
    return absl::StrCat("wait for stream ", source_);
  }

  void FillProto(ThunkProto& proto) const override {
    proto.mutable_wait_for_stream()->set_source(source_);
  }

  const int source_;
};

SLUICE_REGISTER_THUNK(kWaitForStream, WaitForStreamThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
