// The pair of thunks that runs part of a program on the host.
//
// The function sees all work before Start, work after Done sees its results,
// and work between the two overlaps with it. Neither thunk blocks: at a Done
// whose function has not returned, the run suspends. offload.h has the steps.

#ifndef SLUICE_THUNKS_KINDS_HOST_EXECUTE_THUNKS_H_
#define SLUICE_THUNKS_KINDS_HOST_EXECUTE_THUNKS_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/thunks/format/host_execute_async_events.h"
#include "sluice/thunks/format/thunk.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/offload/offload.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {

class HostExecuteStartThunk final : public Thunk {
 public:
  HostExecuteStartThunk(ThunkInfo info, HostExecutableProto executable,
                        std::vector<ShapedSlice> arguments,
                        std::vector<ShapedSlice> results,
                        AsyncEventsUniqueId id,
                        std::shared_ptr<HostExecuteAsyncEvents> async_events);

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader);

  const std::shared_ptr<HostExecuteAsyncEvents>& async_events() const {
    return async_events_;
  }

  // May be edited until the executable is loaded.
  HostExecutableProto& executable_proto() { return executable_proto_; }

  // Loads it once, however many threads ask. All of them get the outcome.
  absl::Status LoadExecutable(const LoadContext& context);

  ThunkEffects effects() const override;
  absl::Status Initialize(const LoadContext& context, Stream& stream) override;
  double Cost() const override;
  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override;
  std::optional<AsyncEventsUniqueId> GetAsyncEventsUniqueId() const override {
    return id_;
  }

 private:
  absl::StatusOr<Registry::HostTarget> Load(const LoadContext& context) const;
  std::string Summary() const override;
  void FillProto(ThunkProto& proto) const override;

  HostExecutableProto executable_proto_;
  const std::vector<ShapedSlice> arguments_;
  const std::vector<ShapedSlice> results_;
  const AsyncEventsUniqueId id_;
  const std::shared_ptr<HostExecuteAsyncEvents> async_events_;

  std::once_flag loaded_;
  absl::StatusOr<Registry::HostTarget> target_;
  std::vector<OffloadPlan> plans_;  // By device.
};

class HostExecuteDoneThunk final : public Thunk {
 public:
  HostExecuteDoneThunk(ThunkInfo info, AsyncEventsUniqueId id,
                       std::shared_ptr<HostExecuteAsyncEvents> async_events);

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader);

  ThunkEffects effects() const override;
  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override;
  std::optional<AsyncEventsUniqueId> GetAsyncEventsUniqueId() const override {
    return id_;
  }

 private:
  std::string Summary() const override;
  void FillProto(ThunkProto& proto) const override;

  const AsyncEventsUniqueId id_;
  const std::shared_ptr<HostExecuteAsyncEvents> async_events_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_HOST_EXECUTE_THUNKS_H_
