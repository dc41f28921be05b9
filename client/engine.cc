#include "sluice/client/engine.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/cpu/cpu_backend.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/buffer.h"
#include "sluice/runtime/status_macros.h"
#include "sluice/thunks/executor/finish_runs.h"
#include "sluice/thunks/executor/load_executable.h"
#include "sluice/thunks/executor/run.h"

namespace sluice::internal {
namespace {

// Runs a program on the host worker that calls it, over the call's own memory.
class NestedProgram final : public HostOffloadingExecutable {
 public:
  NestedProgram(Ref<Executable> executable, Device& device)
      : executable_(std::move(executable)), device_(device) {}

  absl::Status Execute(const HostCall& call) override {
    std::vector<Ref<Buffer>> buffers;
    for (const Program::Port& parameter : executable_->program().parameters()) {
      SLUICE_ASSIGN_OR_RETURN(
          Ref<Buffer> buffer,
          Borrow(call.arguments[buffers.size()], parameter.memory_kind));
      buffers.push_back(std::move(buffer));
    }
    const absl::StatusOr<Execution> started = executable_->Execute(
        std::vector<Argument>(buffers.begin(), buffers.end()),
        {.offload_strategy = OffloadStrategy::kBlocking,
         .ffi_callbacks = call.ffi_callbacks});
    SLUICE_RETURN_IF_ERROR(started.status());
    const Execution& run = *started;
    // Even a failed run may be reading the arguments until this.
    const WaitGraph::UserCodeScope must_not_be_refused;
    run.usage_event().Wait().IgnoreError();
    SLUICE_RETURN_IF_ERROR(run.GetReadyFuture().Await());
    for (size_t i = 0; i < call.results.size(); ++i) {
      SLUICE_ASSIGN_OR_RETURN(const Buffer::Read read,
                              run[i]->BeginRead(nullptr));
      CopyBytes(&device_.backend(), call.results[i].data(),
                read.raw_buffer->address(), read.raw_buffer->size());
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Ref<Buffer>> Borrow(const HostArray& array,
                                     MemoryKind kind) const {
    MemorySpace& space = device_.memory_space(kind);
    const size_t size = array.shape().byte_size();
    Ref<RawBuffer> raw;
    if (reinterpret_cast<uintptr_t>(array.data()) %
            RawBuffer::kMinimumAlignment ==
        0) {
      SLUICE_ASSIGN_OR_RETURN(
          raw, RawBuffer::ImportForeignMemory(space, array.data(), size,
                                              /*is_mutable=*/false, nullptr));
    } else {
      SLUICE_ASSIGN_OR_RETURN(raw, RawBuffer::Allocate(space, size));
      CopyBytes(&device_.backend(), raw->address(), array.data(), size);
    }
    return Buffer::FromRawBuffer(array.shape(), std::move(raw));
  }

  const Ref<Executable> executable_;
  Device& device_;
};

}  // namespace

Engine::Engine(Ref<Backend> backend, std::shared_ptr<Registry> registry,
               const RunTracker::Options& options)
    : backend_(std::move(backend)),
      registry_(std::move(registry)),
      tracker_(MakeRef<RunTracker>(static_cast<int>(backend_->devices().size()),
                                   options)) {}

Ref<Engine> Engine::Nested() {
  std::lock_guard lock(mutex_);
  if (!nested_) {
    BackendOptions options = backend_->options();
    options.name = "host";
    options.device_memory_limit.reset();
    options.device_threads = options.threads_of_a_host_call;
    options.device_cores = options.host_cores;
    nested_ = MakeRef<Engine>(cpu::CreateCpuBackend(std::move(options), 1),
                              registry_, RunTracker::Options());
  }
  return nested_;
}

absl::StatusOr<Ref<Executable>> Engine::Load(
    const Program& program,
    std::shared_ptr<HostOffloadingAllocator> offloading_allocator,
    std::optional<int64_t> step_limit) {
  const auto load_nested = [this, step_limit](const Program& nested)
      -> absl::StatusOr<std::shared_ptr<HostOffloadingExecutable>> {
    const Ref<Engine> engine = Nested();
    SLUICE_ASSIGN_OR_RETURN(Ref<Executable> executable,
                            engine->Load(nested, nullptr, step_limit));
    return std::make_shared<NestedProgram>(
        std::move(executable), *engine->backend().devices().front());
  };
  return LoadExecutable(
      program, backend_, tracker_,
      {*registry_, load_nested, std::move(offloading_allocator), step_limit});
}

Ref<Engine> Engine::NestedIfAny() {
  std::lock_guard lock(mutex_);
  return nested_;
}

void Engine::CancelRuns() {
  for (const Ref<Run>& run : tracker_->Snapshot()) Execution(run).Cancel();
  if (const Ref<Engine> nested = NestedIfAny()) nested->CancelRuns();
}

bool Engine::FinishRuns() {
  return internal::FinishRuns(*tracker_, /*when_all_failed=*/[this] {
    // Unless the client is closed, newer runs may have nested ones too.
    const Ref<Engine> nested = NestedIfAny();
    if (nested && std::ranges::all_of(tracker_->Snapshot(), &Run::aborted)) {
      nested->CancelRuns();
    }
  });
}

void Engine::Shutdown() {
  tracker_->Close();
  // A signal handler may be what destroys the client, inside a wait for runs.
  while (!FinishRuns()) CancelRuns();
  if (const Ref<Engine> nested = NestedIfAny()) nested->Shutdown();
  backend_->Settle();
}

}  // namespace sluice::internal
