#include "sluice/gpu/sim/machine/device_work.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/checker/unwritten.h"
#include "sluice/gpu/sim/machine/kernel_findings.h"
#include "sluice/gpu/sim/machine/profiler.h"
#include "sluice/gpu/sim/ptx/engine.h"

namespace sluice::sim {
namespace {

// What the checker knew of an operand when the work was enqueued.
struct Declared {
  OperandName name;
  Unwritten unwritten;
  std::shared_ptr<Leftover> leftover;  // Null unless later work wants to know.
};

// Inputs come first, since an output may be the same bytes as one.
std::vector<Declared> Declare(AccessCheck& check, const DeviceWork& work) {
  std::vector<Declared> all(work.operands.size());
  for (const bool writes : {false, true}) {
    for (int i = 0; i < std::ssize(all); ++i) {
      const Operand& operand = work.operands[i];
      if (operand.access().writes != writes) continue;
      Declared& declared = all[i];
      declared.name = {{.text = "an empty slice"}, operand.argument};
      const auto region = check.Locate(operand.access(), Reach::kOwnDevice);
      if (!region) continue;
      declared.name.place = NameOf(*region);
      if (!writes) {
        declared.unwritten = check.ReadInKernel(*region);
      } else if (operand.use == Operand::Use::kFill || i == work.scratch) {
        check.Write(*region);
        declared.unwritten.certain = {{0, region->bytes.size()}};
      } else {
        declared.unwritten = check.Update(*region, declared.leftover);
      }
    }
  }
  return all;
}

void EraseRange(std::vector<ptx::ByteRange>& ranges, ptx::ByteRange gone) {
  std::vector<ptx::ByteRange> rest;
  for (const auto [begin, end] : ranges) {
    if (begin < gone.begin) rest.push_back({begin, std::min(end, gone.begin)});
    if (end > gone.end) rest.push_back({std::max(begin, gone.end), end});
  }
  ranges = std::move(rest);
}

// The work, when its stream gets to it. A step returns false on a finding.
class DeviceRun {
 public:
  DeviceRun(Machine& machine, const DeviceWork& work,
            const OperationInfo& operation, const std::vector<Declared>& all)
      : machine_(machine), work_(work), operation_(operation), declared_(all) {
    launch_.seed = machine.options.seed;
    launch_.check = machine.options.check_kernels;
    launch_.instruction_limit = machine.options.instruction_limit;
    for (size_t i = 0; i < all.size(); ++i) {
      const Operand& operand = work.operands[i];
      ptx::Buffer& buffer = launch_.buffers.emplace_back(ptx::Buffer{
          .name = all[i].name.Text(),
          .data = static_cast<std::byte*>(const_cast<void*>(operand.data)),
          .size = static_cast<int64_t>(operand.size),
          .use = operand.access().writes && work.steps.size() > 1
                     ? Operand::Use::kUpdate
                     : operand.use});
      for (const auto [begin, end] : all[i].unwritten.Resolve()) {
        buffer.unwritten.push_back({begin, end});
      }
    }
  }

  void Run() {
    if (machine_.profiler) {
      machine_.profiler->Begin(operation_.name, work_.operands, work_.scratch);
    }
    for (const auto& step : work_.steps) {
      if (!std::visit([this](const auto& each) { return Do(each); }, step)) {
        return;
      }
    }
    if (work_.steps.size() > 1 && !OutputsAreWhole()) return;
    for (size_t i = 0; i < declared_.size(); ++i) {
      if (declared_[i].leftover == nullptr) continue;
      for (const auto [begin, end] : launch_.buffers[i].unwritten) {
        declared_[i].leftover->push_back({begin, end});
      }
    }
  }

 private:
  // The engine checks this for a lone launch, but several steps may share the
  // writing of an output.
  bool OutputsAreWhole() {
    for (size_t i = 0; i < declared_.size(); ++i) {
      const ptx::Buffer& buffer = launch_.buffers[i];
      if (work_.operands[i].use != Operand::Use::kFill ||
          buffer.unwritten.empty()) {
        continue;
      }
      machine_.Report(CallFinding(
          Finding::Kind::kUnwrittenOutput, operation_,
          absl::StrCat("does not write bytes [", buffer.unwritten[0].begin,
                       ", ", buffer.unwritten[0].end, ") of ", buffer.name),
          "give the operation operands of the sizes that it was prepared for"));
      return false;
    }
    return true;
  }

  bool Do(const KernelStep& step) {
    if (ptx::SignatureOf(*step.kernel.code).may_spin) {
      machine_.spinning_kernels.insert(step.kernel.name);
    }
    launch_.grid = step.grid;
    launch_.block = step.block;
    launch_.shared_bytes = step.shared_bytes;
    launch_.parameters = step.parameters;
    ptx::Outcome outcome =
        machine_.profiler
            ? machine_.profiler->Run(step.kernel, launch_)
            : ptx::Run(*step.kernel.code, *step.kernel.variables, launch_);
    if (machine_.options.print && !outcome.printed.empty()) {
      std::fwrite(outcome.printed.data(), 1, outcome.printed.size(), stdout);
      std::fflush(stdout);
    }
    if (const std::optional<ptx::Fault>& fault = outcome.fault) {
      machine_.Report(KernelFinding(
          *fault, operation_, step.kernel.name,
          fault->buffer < 0 ? nullptr : &declared_[fault->buffer].name));
      return false;
    }
    outcome.unwritten.resize(launch_.buffers.size());
    for (size_t i = 0; i < launch_.buffers.size(); ++i) {
      launch_.buffers[i].unwritten = std::move(outcome.unwritten[i]);
    }
    return true;
  }

  bool Do(const MemoryStep& step) {
    ptx::Buffer* const target = BufferAt(step.to, step.size);
    if (target == nullptr || target->use == Operand::Use::kRead ||
        (step.from != nullptr && BufferAt(step.from, step.size) == nullptr)) {
      machine_.Report(CallFinding(
          Finding::Kind::kOutOfRange, operation_,
          absl::StrCat("fills or copies ", step.size,
                       " bytes outside its operands"),
          "give the operation operands of the sizes that it was prepared for"));
      return false;
    }
    if (step.from == nullptr) {
      std::memset(step.to, step.value, step.size);
    } else {
      std::memmove(step.to, step.from, step.size);
    }
    const int64_t begin = static_cast<std::byte*>(step.to) - target->data;
    EraseRange(target->unwritten,
               {begin, begin + static_cast<int64_t>(step.size)});
    return true;
  }

  ptx::Buffer* BufferAt(const void* data, size_t size) {
    for (ptx::Buffer& buffer : launch_.buffers) {
      const uintptr_t offset = reinterpret_cast<uintptr_t>(data) -
                               reinterpret_cast<uintptr_t>(buffer.data);
      const auto room = static_cast<size_t>(buffer.size);
      if (offset < room && size <= room - offset) return &buffer;
    }
    return nullptr;
  }

  Machine& machine_;
  const DeviceWork& work_;
  const OperationInfo& operation_;
  const std::vector<Declared>& declared_;
  ptx::Launch launch_;  // Its buffers carry over from step to step.
};

}  // namespace

Work WorkOf(Machine& machine, DeviceWork work) {
  const auto shared = std::make_shared<const DeviceWork>(std::move(work));
  // Each call of the first function is followed at once by one of the second,
  // unless it has a finding.
  const auto latest = std::make_shared<std::vector<Declared>>();
  return {[shared, latest](AccessCheck& check) {
            *latest = Declare(check, *shared);
          },
          [&machine, shared,
           latest](const OperationRef& operation) -> std::function<void()> {
            return [&machine, shared, operation, all = std::move(*latest)] {
              DeviceRun(machine, *shared, operation->info, all).Run();
            };
          }};
}

}  // namespace sluice::sim
