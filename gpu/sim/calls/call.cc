#include "sluice/gpu/sim/calls/call.h"

#include <cuda.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/schedule/scheduler.h"
#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {
namespace {

// A sticky fault surfaces within this many calls.
constexpr int kMaxFaultDelay = 8;

}  // namespace

Call::Call(Machine& machine, const CallRules& rules)
    : machine_(machine),
      rules_(rules),
      lock_(machine.mutex),
      thread_(machine.ThisThread()) {}

CUresult Call::Run(Machine& machine, const CallRules& rules,
                   absl::FunctionRef<CUresult(Call&)> body) {
  Call call(machine, rules);
  if (machine.shut_down) return CUDA_ERROR_DEINITIALIZED;
  if (rules.after_fault == AfterFault::kUnaffected) return body(call);
  if (const CUresult refusal = call.Admit(); refusal != CUDA_SUCCESS)
    return refusal;
  const CUresult result = body(call);
  machine.scheduler.Tick();
  return result;
}

CUresult Call::Admit() {
  thread_.refusal.clear();
  const std::optional<Fault> fault = machine_.faults.OnCall(rules_.name);
  if (fault == Fault::kOutOfMemory) return CUDA_ERROR_OUT_OF_MEMORY;
  // CUDA_ERROR_LAUNCH_FAILED would be sticky.
  if (fault == Fault::kLaunchFailure) return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  if (fault == Fault::kShutdown) {
    machine_.shut_down = true;
    machine_.Fail();
    return CUDA_ERROR_DEINITIALIZED;
  }

  int& delay = machine_.calls_until_failure;
  if (delay > 0) {
    if (rules_.after_fault != AfterFault::kWorks && --delay == 0)
      machine_.Fail();
  } else if (fault == Fault::kSticky) {
    machine_.scheduler.Doom();
    delay = 1 + machine_.scheduler.Draw(kMaxFaultDelay);
  }

  if (rules_.needs >= Needs::kInit && !machine_.initialized)
    return CUDA_ERROR_NOT_INITIALIZED;
  if (rules_.needs >= Needs::kContext) {
    if (thread_.device < 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (machine_.contexts[thread_.device].references == 0)
      return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  }
  const bool refused =
      machine_.failed && rules_.after_fault == AfterFault::kFails;
  return refused ? kStickyError : RefuseIfUnsafe(*this, rules_.name);
}

OperationInfo Call::Describe() const {
  const std::string call(rules_.name);
  return {.name = call, .call = call, .host_thread = thread_.number};
}

OperationInfo Call::Describe(const Stream& stream) const {
  OperationInfo info = Describe();
  if (!thread_.work_name.empty()) info.name = thread_.work_name;
  info.stream = stream.queue->name;
  info.device = stream.device();
  return info;
}

CUresult Call::Report(Finding::Kind kind, std::string_view problem,
                      std::string_view fix) {
  return machine_.Report(CallFinding(kind, Describe(), problem, fix));
}

CUresult Call::Refuse(CUresult result, std::string why) {
  thread_.refusal = std::move(why);
  return result;
}

CUresult Call::AdmitUnrunnable(std::string_view problem) {
  if (machine_.options.skip_unrunnable_kernels) return CUDA_SUCCESS;
  return Refuse(CUDA_ERROR_NOT_SUPPORTED,
                absl::StrCat("the simulator cannot run ", problem,
                             "; `sluice check` can still check its ordering"));
}

Stream* Call::FindStream(CUstream handle) {
  if (handle == nullptr) {
    Report(Finding::Kind::kMisuse,
           "uses the null default stream, whose meaning depends on how the "
           "caller was compiled",
           "use a stream created with CU_STREAM_NON_BLOCKING");
    return nullptr;
  }
  Stream* stream =
      Find(machine_.streams, ResolveDefaultStream(*this, handle), "stream");
  return stream != nullptr && FollowLegacyRules(*this, *stream) ? stream
                                                                : nullptr;
}

CUresult Call::ReportStale(std::string_view noun) {
  return Report(
      Finding::Kind::kStaleHandle,
      absl::StrCat("is given a handle that names no live ", noun),
      absl::StrCat("destroy the ", noun, " once, after its last use"));
}

bool Call::Check(Stream& stream,
                 absl::FunctionRef<void(AccessCheck&)> declare) {
  if (stream.capture == nullptr)
    return Check(Describe(stream), stream.order, declare);
  Report(Finding::Kind::kMisuse, "cannot be captured in a graph",
         "make the call before the capture or after it");
  return false;
}

bool Call::Check(OperationInfo info, StreamOrder& order,
                 absl::FunctionRef<void(AccessCheck&)> declare,
                 AccessCheck::LateCheck* late) {
  if (machine_.failed) return false;
  AccessCheck check(machine_.heap, machine_.order,
                    machine_.order.AddToStream(std::move(info), order));
  declare(check);
  if (std::optional<Finding>& finding = check.finding())
    machine_.Report(std::move(*finding));
  if (late != nullptr) *late = check.TakeLateCheck();
  return !machine_.failed;
}

CUresult Call::Enqueue(Stream& stream,
                       std::function<void(AccessCheck&)> declare,
                       std::function<void()> run) {
  return Enqueue(stream,
                 {std::move(declare),
                  [run = std::move(run)](const OperationRef&) { return run; }});
}

CUresult Call::Enqueue(Stream& stream, Work work) {
  if (stream.capture != nullptr)
    return stream.capture->Add(stream.branch, Describe(stream),
                               std::move(work));
  return Issue(Describe(stream), stream.order, stream.queue, work)
             ? CUDA_SUCCESS
             : kStickyError;
}

bool Call::Issue(OperationInfo info, StreamOrder& order,
                 const std::shared_ptr<Queue>& queue, const Work& work) {
  AccessCheck::LateCheck late;
  if (!Check(std::move(info), order, work.declare, &late)) return false;
  std::function<void()> run = work.bind(order.last.operation);
  if (late) {
    run = [&machine = machine_, late = std::move(late), rest = std::move(run)] {
      if (std::optional<Finding> finding = late()) {
        machine.Report(std::move(*finding));
      } else if (rest) {
        rest();
      }
    };
  }
  machine_.scheduler.Enqueue(queue, std::move(run));
  return true;
}

bool Call::Drain(int device) {
  return ConcludeDrain(machine_.scheduler.Drain(device),
                       absl::StrCat("all work of device ", device));
}

bool Call::Drain(const Stream& stream) {
  return ConcludeDrain(machine_.scheduler.Finish(EndOf(stream.queue)),
                       absl::StrCat("stream \"", stream.queue->name, "\""));
}

bool Call::ConcludeDrain(Scheduler::Outcome outcome, std::string_view what) {
  if (outcome.gated != nullptr) {
    Report(
        Finding::Kind::kDeadlock,
        absl::StrCat("may wait for ", what,
                     ", which waits for the host to open the gate on stream \"",
                     outcome.gated->name, "\" of device ",
                     outcome.gated->device),
        "make this call before the work is enqueued, or after the gate opens");
  } else if (!outcome.finished) {
    machine_.Fail();
  }
  return !machine_.failed;
}

}  // namespace sluice::sim
