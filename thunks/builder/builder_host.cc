// The builder's calls that reach the host.

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/thunks/builder/builder_state.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/program_builder.h"

namespace sluice {

using internal::InvalidArgument;

uint64_t ProgramBuilder::State::Channel(int64_t channel_id) {
  if (channel_id < 0) {
    Fail(InvalidArgument("the channel id ", channel_id, " is negative"));
  }
  return channel_id;
}

Pending ProgramBuilder::State::Start(HostExecutableProto executable,
                                     absl::Span<const Value> arguments,
                                     const HostExecuteOptions& options,
                                     absl::Span<const Shape> default_results) {
  if (options.depth < 1) {
    Fail(InvalidArgument("the depth ", options.depth, " is below 1"));
  }
  std::vector<Value> results = options.results.value_or(std::vector<Value>());
  if (!options.results) {
    for (const Shape& shape : default_results) {
      results.push_back(
          Allocate(AllocationProto::TEMPORARY, shape, MemoryKind::kDevice));
    }
  }
  Pending pending;
  pending.builder_ = id;
  pending.id_ = static_cast<int>(host_calls.size());
  ThunkProto& thunk = AddThunk();
  HostExecuteStartThunkProto& start = *thunk.mutable_host_execute_start();
  start.set_async_id(pending.id_);
  executable.set_pure(options.pure);
  *start.mutable_executable() = std::move(executable);
  AppendSlices(arguments, *start.mutable_arguments());
  AppendSlices(results, *start.mutable_results());
  start.set_depth(options.depth);
  host_calls.push_back({thunk, std::move(results)});
  return pending;
}

Pending ProgramBuilder::HostExecuteStart(std::string_view name,
                                         absl::Span<const Value> arguments,
                                         const HostExecuteOptions& options) {
  HostExecutableProto executable;
  executable.set_name(name);
  std::vector<Shape> shapes;
  for (const Value& argument : arguments) shapes.push_back(argument.shape_);
  return state_->Start(std::move(executable), arguments, options, shapes);
}

Pending ProgramBuilder::HostExecuteStart(const Program& nested,
                                         absl::Span<const Value> arguments,
                                         const HostExecuteOptions& options) {
  HostExecutableProto executable;
  *executable.mutable_program() = nested.ToProto();
  std::vector<Shape> shapes;
  for (const Program::Port& result : nested.results())
    shapes.push_back(result.shape);
  return state_->Start(std::move(executable), arguments, options, shapes);
}

void ProgramBuilder::HostExecuteStartAgain(const Pending& pending) {
  if (!state_->Owns(pending.builder_)) return;
  *state_->AddThunk().mutable_host_execute_start() =
      state_->host_calls[pending.id_].start.host_execute_start();
}

std::vector<Value> ProgramBuilder::HostExecuteDone(const Pending& pending) {
  // The caller is about to index the results, so there is always one to take.
  if (!state_->Owns(pending.builder_)) return {Value()};
  state_->AddThunk().mutable_host_execute_done()->set_async_id(pending.id_);
  return state_->host_calls[pending.id_].results;
}

void ProgramBuilder::Send(int64_t channel_id, const Value& source) {
  ChannelThunkProto& proto = *state_->AddThunk().mutable_send();
  proto.set_channel_id(state_->Channel(channel_id));
  *proto.mutable_slice() = state_->SliceOf(source);
}

void ProgramBuilder::SendDone(int64_t channel_id) {
  state_->AddThunk().mutable_send_done()->set_channel_id(
      state_->Channel(channel_id));
}

void ProgramBuilder::Recv(int64_t channel_id, const Value& destination) {
  ChannelThunkProto& proto = *state_->AddThunk().mutable_recv();
  proto.set_channel_id(state_->Channel(channel_id));
  *proto.mutable_slice() = state_->SliceOf(destination);
}

void ProgramBuilder::RecvDone(int64_t channel_id) {
  state_->AddThunk().mutable_recv_done()->set_channel_id(
      state_->Channel(channel_id));
}

}  // namespace sluice
