#include "sluice/thunks/kinds/host_execute_thunks.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/disjoint_slices.h"
#include "sluice/thunks/program.h"

namespace sluice::internal {
namespace {

SLUICE_REGISTER_THUNK(kHostExecuteStart, HostExecuteStartThunk::FromProto);
SLUICE_REGISTER_THUNK(kHostExecuteDone, HostExecuteDoneThunk::FromProto);

HostSignature SignatureOf(const Program& program) {
  HostSignature signature;
  for (const auto& in : program.parameters()) {
    signature.arguments.push_back(in.shape);
  }
  for (const auto& out : program.results())
    signature.results.push_back(out.shape);
  return signature;
}

// Any other overlap is hidden from the function, which gets a copy of the
// argument; see OffloadPlan::Place.
std::vector<SharedOperand> SharedOperands(
    const std::vector<ShapedSlice>& arguments,
    const std::vector<ShapedSlice>& results) {
  const DisjointSlices written(results);
  std::vector<SharedOperand> shared;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ShapedSlice* result = written.Overlapping(arguments[i]);
    if (result != nullptr && result->HasSameBytes(arguments[i]) &&
        result->memory() != MemoryKind::kDevice) {
      shared.push_back({i, static_cast<size_t>(result - results.data())});
    }
  }
  return shared;
}

}  // namespace

HostExecuteStartThunk::HostExecuteStartThunk(
    ThunkInfo info, HostExecutableProto executable,
    std::vector<ShapedSlice> arguments, std::vector<ShapedSlice> results,
    AsyncEventsUniqueId id,
    std::shared_ptr<HostExecuteAsyncEvents> async_events)
    : Thunk(std::move(info)),
      executable_proto_(std::move(executable)),
      arguments_(std::move(arguments)),
      results_(std::move(results)),
      id_(id),
      async_events_(std::move(async_events)) {
  // As everywhere else in a program. The text form could not hold them.
  executable_proto_.DiscardUnknownFields();
}

absl::StatusOr<std::unique_ptr<Thunk>> HostExecuteStartThunk::FromProto(
    ThunkInfo info, const ThunkProto& thunk_proto, ThunkReader& reader) {
  const HostExecuteStartThunkProto& proto = thunk_proto.host_execute_start();
  if (proto.executable().target_case() == HostExecutableProto::TARGET_NOT_SET) {
    return InvalidArgument("it names no host executable");
  }
  if (proto.depth() < 0 || proto.depth() > HostExecuteAsyncEvents::kMaxDepth) {
    return InvalidArgument("the depth ", proto.depth(), " is not from 1 to ",
                           HostExecuteAsyncEvents::kMaxDepth);
  }
  if (proto.executable().has_program()) {
    SLUICE_RETURN_IF_ERROR(
        ProgramBody::FromProto(proto.executable().program(), &reader).status());
  }
  SLUICE_ASSIGN_OR_RETURN(auto arguments, reader.ReadSlices(proto.arguments()));
  SLUICE_ASSIGN_OR_RETURN(auto results, reader.ReadSlices(proto.results()));
  // Where several Starts share a Done, the greatest depth holds for them all.
  auto async_events = reader.host_executes().Get(proto.async_id());
  async_events->set_depth(std::max(async_events->depth(), proto.depth()));
  return std::make_unique<HostExecuteStartThunk>(
      std::move(info), proto.executable(), std::move(arguments),
      std::move(results), proto.async_id(), std::move(async_events));
}

ThunkEffects HostExecuteStartThunk::effects() const {
  return {.reads = PointersTo(arguments_),
          .writes = PointersTo(results_),
          .has_side_effects = !executable_proto_.pure(),
          .starts = async_events_.get()};
}

absl::StatusOr<Registry::HostTarget> HostExecuteStartThunk::Load(
    const LoadContext& context) const {
  const HostSignature signature = {ShapesOf(arguments_), ShapesOf(results_)};
  if (!executable_proto_.has_program()) {
    return context.registry.MakeHostExecutable(executable_proto_.name(),
                                               signature);
  }
  SLUICE_ASSIGN_OR_RETURN(const Program program,
                          Program::FromProto(executable_proto_.program()));
  SLUICE_RETURN_IF_ERROR(
      InContext(CheckSignature(SignatureOf(program), signature), "program '",
                program.name(), "'"));
  SLUICE_ASSIGN_OR_RETURN(
      auto executable,
      context.load_nested(program, SharedOperands(arguments_, results_)));
  return Registry::HostTarget{std::move(executable)};
}

absl::Status HostExecuteStartThunk::LoadExecutable(const LoadContext& context) {
  std::call_once(loaded_, [&] { target_ = Load(context); });
  return target_.status();
}

absl::Status HostExecuteStartThunk::Initialize(const LoadContext& context,
                                               Stream& stream) {
  SLUICE_RETURN_IF_ERROR(LoadExecutable(context));
  plans_.push_back({
      .name = absl::StrCat("the host function of '", info().name, "'"),
      .async_events = async_events_.get(),
      .function = [executable = target_->executable.get()](
                      const HostCall& call,
                      const RunContext&) { return executable->Execute(call); },
      .allocator = context.offloading_allocator,
      .allows_in_place = target_->allows_in_place,
      .pure = executable_proto_.pure(),
  });
  return plans_.back().Place(stream.device(), arguments_, results_);
}

// Large staging copies go to a worker, so the thunk itself is always cheap.
double HostExecuteStartThunk::Cost() const { return 0; }

absl::Status HostExecuteStartThunk::ExecuteOnStream(RunContext& run,
                                                    Stream& stream) const {
  return StartOffload(plans_[run.info().device_ordinal], run, stream);
}

std::string HostExecuteStartThunk::Summary() const {
  const HostExecutableProto& target = executable_proto_;
  std::string text = absl::StrCat(
      "start host execute ", id_, " of ",
      target.has_program() ? "program " : "",
      target.has_program() ? target.program().name() : target.name());
  if (async_events_->depth() > 1) {
    absl::StrAppend(&text, ", depth ", async_events_->depth());
  }
  return text;
}

void HostExecuteStartThunk::FillProto(ThunkProto& thunk_proto) const {
  HostExecuteStartThunkProto& proto = *thunk_proto.mutable_host_execute_start();
  proto.set_async_id(id_);
  *proto.mutable_executable() = executable_proto_;
  AppendProtos(arguments_, *proto.mutable_arguments());
  AppendProtos(results_, *proto.mutable_results());
  if (async_events_->depth() > 1) proto.set_depth(async_events_->depth());
}

HostExecuteDoneThunk::HostExecuteDoneThunk(
    ThunkInfo info, AsyncEventsUniqueId id,
    std::shared_ptr<HostExecuteAsyncEvents> async_events)
    : Thunk(std::move(info)), id_(id), async_events_(std::move(async_events)) {}

absl::StatusOr<std::unique_ptr<Thunk>> HostExecuteDoneThunk::FromProto(
    ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
  const AsyncEventsUniqueId id = proto.host_execute_done().async_id();
  return std::make_unique<HostExecuteDoneThunk>(std::move(info), id,
                                                reader.host_executes().Get(id));
}

ThunkEffects HostExecuteDoneThunk::effects() const {
  return {.finishes = async_events_.get(), .waits_for_host = true};
}

absl::Status HostExecuteDoneThunk::ExecuteOnStream(RunContext& run,
                                                   Stream& stream) const {
  return FinishAsync(*async_events_, run, stream);
}

std::string HostExecuteDoneThunk::Summary() const {
  return absl::StrCat("finish host execute ", id_);
}

void HostExecuteDoneThunk::FillProto(ThunkProto& proto) const {
  proto.mutable_host_execute_done()->set_async_id(id_);
}

}  // namespace sluice::internal
