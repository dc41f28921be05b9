#include "sluice/gpu/sim/calls/libraries.h"

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/cpu/library/library.h"
#include "sluice/gpu/driver/libraries.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/call_status.h"
#include "sluice/gpu/sim/calls/cub_plan.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/launch/launch_limits.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/device_work.h"
#include "sluice/gpu/sim/machine/host_work.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/element_type.h"

namespace sluice::sim {
namespace {

using internal::ArrayOpConfig;
using internal::ArrayOperands;
using internal::GemmConfig;
using internal::GemmOperands;
using internal::MemoryAccess;

constexpr Operand::Use kRead = Operand::Use::kRead;
constexpr Operand::Use kUpdate = Operand::Use::kUpdate;
constexpr Operand::Use kFill = Operand::Use::kFill;

// A profile has no time for larger products, and leaves their results zero.
constexpr double kMaxProfiledMultiplies = 1 << 24;

// Those that an operation lacks are empty.
Operand Elements(const void* data, int64_t count, int width, Operand::Use use,
                 int argument) {
  return {data, static_cast<size_t>(count * width), use, argument};
}

struct Product {
  std::string_view name() const { return "cublasLtMatmul"; }

  std::vector<Operand> Touches(void* const* list) const {
    const GemmOperands o = GemmOperands::From(list);
    const int in = HostByteWidth(g.type);
    const int out = HostByteWidth(g.result_type());
    return {Elements(o.a, g.count_a(), in, kRead, 0),
            Elements(o.b, g.count_b(), in, kRead, 1),
            Elements(o.c, g.count_c(), out, kFill, 2),
            Elements(o.bias, g.has_bias ? g.n : 0, out, kRead, 3)};
  }

  absl::StatusOr<Work> Plan(Machine& machine, void* const* list) const {
    const GemmOperands o = GemmOperands::From(list);
    std::vector<Operand> operands = Touches(list);
    if (g.beta != 0) operands.push_back({o.c, operands[2].size, kRead, 2});
    if (g.k == 0) {
      SLUICE_ASSIGN_OR_RETURN(
          DeviceWork work,
          PlanAddend(machine.options.compute_capability, g, o));
      work.operands = std::move(operands);
      return WorkOf(machine, std::move(work));
    }
    const bool too_large =
        static_cast<double>(g.count_c()) * static_cast<double>(g.k) >
        kMaxProfiledMultiplies;
    const auto compute = [&machine, config = g, o, too_large] {
      if (machine.profiler && too_large) {
        machine.profiler->Spoil();
      } else {
        cpu::Gemm(config, o, nullptr);
      }
      return absl::OkStatus();
    };
    return HostWorkOf(machine, {.name = std::string(name()),
                                .why_not_counted = "cuBLASLt's code is closed",
                                .operands = std::move(operands),
                                .body = compute});
  }

  GemmConfig g;
};

struct Algorithm {
  static constexpr int kScratch = 2;

  std::string_view name() const {
    if (c.kind == ArrayOpConfig::Kind::kSort) return "cub::DeviceRadixSort";
    return c.kind == ArrayOpConfig::Kind::kScan ? "cub::DeviceScan"
                                                : "cub::DeviceReduce";
  }

  std::vector<Operand> Touches(void* const* list) const {
    const ArrayOperands o = ArrayOperands::From(list);
    return {
        Elements(o.input, c.input_count(), c.format.width, kRead, 0),
        Elements(o.output, c.output_count(), c.format.width, kFill, 1),
        {o.scratch, c.scratch_bytes(), kUpdate, kScratch},
        c.offset_width > 0
            ? Elements(o.second_input, c.rows + 1, c.offset_width, kRead, 3)
            : Elements(o.second_input, c.input_count(), c.value_width, kRead,
                       3),
        Elements(o.second_output, c.output_count(), c.value_width, kFill, 4)};
  }

  absl::StatusOr<Work> Plan(Machine& machine, void* const* list) const {
    SLUICE_ASSIGN_OR_RETURN(DeviceWork work,
                            PlanArrayOp(machine.options.compute_capability, c,
                                        ArrayOperands::From(list)));
    work.operands = Touches(list);
    work.scratch = kScratch;
    return WorkOf(machine, std::move(work));
  }

  ArrayOpConfig c;
};

struct RoutineJob {
  std::string_view name() const { return c.name; }

  std::vector<Operand> Touches(void* const* list) const {
    std::vector<Operand> operands;
    for (size_t i = 0; i < c.operand_bytes.size(); ++i) {
      operands.push_back(Elements(list[i], c.operand_bytes[i], 1,
                                  i < c.input_count ? kRead : kFill, i));
    }
    operands.back().use = kUpdate;  // It is the scratch.
    return operands;
  }

  absl::StatusOr<Work> Plan(Machine& machine, void* const* list) const {
    SLUICE_ASSIGN_OR_RETURN(
        DeviceWork work,
        PlanRoutine(machine.options.compute_capability, c, list));
    work.operands = Touches(list);
    work.scratch = std::ssize(work.operands) - 1;
    return WorkOf(machine, std::move(work));
  }

  internal::RoutineConfig c;
};

bool Overlap(const MemoryAccess& a, const MemoryAccess& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return a.size > 0 && b.size > 0 && a_begin < b_begin + b.size &&
         b_begin < a_begin + a.size;
}

void CheckPlacement(AccessCheck& check, const std::vector<Operand>& all,
                    int alignment) {
  for (const Operand& operand : all) {
    for (const Operand& other : all) {
      if (&other == &operand || operand.use == kRead ||
          !Overlap(operand.access(), other.access())) {
        continue;
      }
      check.Fail(CallFinding(Finding::Kind::kMisuse, check.operation(),
                             "writes its result over an operand",
                             "give the result memory of its own"));
    }
    if (operand.size > 0 &&
        reinterpret_cast<uintptr_t>(operand.data) % alignment != 0) {
      check.Fail(
          CallFinding(Finding::Kind::kMisuse, check.operation(),
                      absl::StrCat("has an operand that is not aligned to ",
                                   alignment, " bytes"),
                      "prepare the product with the operands' real alignment"));
    }
  }
}

template <typename Job>
class SimulatedOperation final : public gpu::LibraryOperation {
 public:
  SimulatedOperation(Machine& machine, const Job& job, int alignment)
      : machine_(machine), job_(job), alignment_(alignment) {}

  absl::Status Enqueue(CUstream handle,
                       absl::Span<void* const> list) const override {
    SLUICE_ASSIGN_OR_RETURN(Work work, job_.Plan(machine_, list.data()));
    // A graph may keep the work, so it holds copies of all it needs.
    work.declare = [rest = std::move(work.declare),
                    operands = job_.Touches(list.data()),
                    alignment = alignment_](AccessCheck& check) {
      rest(check);
      CheckPlacement(check, operands, alignment);
    };
    const CallRules rules = {job_.name(), Needs::kContext, AfterFault::kFails};
    const CUresult result = Call::Run(machine_, rules, [&](Call& call) {
      Stream* stream = call.FindStream(handle);
      if (stream == nullptr) return kStickyError;
      if (stream->device() != call.thread().device)
        return CUDA_ERROR_INVALID_CONTEXT;
      return call.Enqueue(*stream, std::move(work));
    });
    return ToStatus(machine_, result, rules.name);
  }

 private:
  Machine& machine_;
  const Job job_;
  const int alignment_;
};

class SimulatedLibraries final : public gpu::Libraries {
 public:
  explicit SimulatedLibraries(std::shared_ptr<Machine> machine)
      : machine_(std::move(machine)) {}

  absl::StatusOr<std::unique_ptr<gpu::LibraryOperation>> PrepareGemm(
      const GemmConfig& config, int alignment, CUstream stream) override {
    for (const int64_t extent :
         {config.batch, config.m, config.n, config.k == 0 ? 1 : config.k}) {
      if (extent < 1 || extent > INT32_MAX) {
        return internal::InvalidArgument(
            "a matrix product cannot have a dimension of ", extent);
      }
    }
    // Many of cuBLASLt's kernels put the batch in the grid's third dimension.
    if (config.batch > kMaxGridYZ) {
      return absl::UnimplementedError(absl::StrCat(
          "cuBLASLt may have no algorithm for a batch of ", config.batch));
    }
    if (alignment < 1 || (alignment & (alignment - 1)) != 0) {
      return internal::InvalidArgument("the alignment ", alignment,
                                       " is not a power of two");
    }
    return Prepare(Product{config}, alignment, stream);
  }

  absl::StatusOr<std::unique_ptr<gpu::LibraryOperation>> PrepareArrayOp(
      const ArrayOpConfig& config, CUstream stream) override {
    if (config.output_count() < 1 ||
        config.input_count() > ArrayOpConfig::kMaxElements) {
      return internal::InvalidArgument("CUB cannot take ", config.rows,
                                       " rows of ", config.length, " elements");
    }
    SLUICE_RETURN_IF_ERROR(
        CheckCubScratch(machine_->options.compute_capability, config));
    return Prepare(Algorithm{config}, 1, stream);
  }

  absl::StatusOr<std::unique_ptr<gpu::LibraryOperation>> PrepareRoutine(
      const internal::RoutineConfig& config, CUstream stream) override {
    if (const auto* top = std::get_if<internal::TopKConfig>(&config.problem)) {
      SLUICE_RETURN_IF_ERROR(
          CheckCubScratch(machine_->options.compute_capability, top->sort));
    }
    return Prepare(RoutineJob{config}, 1, stream);
  }

 private:
  template <typename Job>
  absl::StatusOr<std::unique_ptr<gpu::LibraryOperation>> Prepare(
      const Job& job, int alignment, CUstream stream) {
    const std::lock_guard lock(machine_->mutex);
    const Stream* found = machine_->streams.Find(stream);
    if (found == nullptr || found->device() != machine_->ThisThread().device) {
      return internal::FailedPrecondition(
          job.name(), " is prepared for a stream of the current context");
    }
    return std::make_unique<SimulatedOperation<Job>>(*machine_, job, alignment);
  }

  const std::shared_ptr<Machine> machine_;
};

}  // namespace

std::unique_ptr<gpu::Libraries> MakeLibraries(
    std::shared_ptr<Machine> machine) {
  return std::make_unique<SimulatedLibraries>(std::move(machine));
}

}  // namespace sluice::sim
