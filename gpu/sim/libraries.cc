#include "sluice/gpu/sim/libraries.h"

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/cpu/library/library.h"
#include "sluice/gpu/driver/libraries.h"
#include "sluice/gpu/sim/access_check.h"
#include "sluice/gpu/sim/call.h"
#include "sluice/gpu/sim/call_status.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/launch_limits.h"
#include "sluice/gpu/sim/machine.h"
#include "sluice/gpu/sim/reports.h"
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

// Those that an operation lacks are empty.
using Accesses = std::array<MemoryAccess, 5>;

MemoryAccess Elements(const void* data, int64_t count, int width, bool writes) {
  return {data, static_cast<size_t>(count * width), writes};
}

struct Product {
  using Operands = GemmOperands;

  std::string_view name() const { return "cublasLtMatmul"; }

  Accesses Touches(const Operands& o) const {
    const int in = HostByteWidth(g.type);
    const int out = HostByteWidth(g.result_type());
    return {Elements(o.a, g.count_a(), in, false),
            Elements(o.b, g.count_b(), in, false),
            Elements(o.bias, g.has_bias ? g.n : 0, out, false),
            Elements(o.c, g.count_c(), out, true)};
  }

  MemoryAccess AlsoReads(const Operands& o) const {
    return Elements(o.c, g.beta == 0 ? 0 : g.count_c(),
                    HostByteWidth(g.result_type()), false);
  }

  void Compute(const Operands& o) const { cpu::Gemm(g, o, nullptr); }

  GemmConfig g;
};

struct Algorithm {
  using Operands = ArrayOperands;

  std::string_view name() const {
    if (c.kind == ArrayOpConfig::Kind::kSort) return "cub::DeviceRadixSort";
    return c.kind == ArrayOpConfig::Kind::kScan ? "cub::DeviceScan"
                                                : "cub::DeviceReduce";
  }

  Accesses Touches(const Operands& o) const {
    return {
        Elements(o.input, c.input_count(), c.format.width, false),
        c.offset_width > 0
            ? Elements(o.second_input, c.rows + 1, c.offset_width, false)
            : Elements(o.second_input, c.input_count(), c.value_width, false),
        Elements(o.output, c.output_count(), c.format.width, true),
        Elements(o.second_output, c.output_count(), c.value_width, true),
        MemoryAccess{o.scratch, c.scratch_bytes(), true}};
  }

  MemoryAccess AlsoReads(const Operands& o) const { return {}; }

  // CUB may spoil any of the scratch, which the host's code might have spared.
  void Compute(const Operands& o) const {
    std::memset(o.scratch, 0xff, c.scratch_bytes());
    cpu::ArrayOp(c, o, nullptr);
  }

  ArrayOpConfig c;
};

bool Overlap(const MemoryAccess& a, const MemoryAccess& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return a.size > 0 && b.size > 0 && a_begin < b_begin + b.size &&
         b_begin < a_begin + a.size;
}

void Declare(AccessCheck& check, const Accesses& all, MemoryAccess also_read,
             int alignment) {
  check.Access({all[0], all[1], all[2], all[3], all[4], also_read},
               Reach::kOwnDevice);
  for (const MemoryAccess& operand : all) {
    for (const MemoryAccess& other : all) {
      if (&other == &operand || !operand.writes || !Overlap(operand, other)) {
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

template <typename Work>
class SimulatedOperation final : public gpu::LibraryOperation {
 public:
  SimulatedOperation(Machine& machine, const Work& work, int alignment)
      : machine_(machine), work_(work), alignment_(alignment) {}

  absl::Status Enqueue(CUstream handle,
                       absl::Span<void* const> list) const override {
    const auto operands = Work::Operands::From(list.data());
    const CallRules rules = {work_.name(), Needs::kContext, AfterFault::kFails};
    const CUresult result = Call::Run(machine_, rules, [&](Call& call) {
      Stream* stream = call.FindStream(handle);
      if (stream == nullptr) return kStickyError;
      if (stream->device() != call.thread().device)
        return CUDA_ERROR_INVALID_CONTEXT;
      // A graph may keep these two, so they hold copies of all they need.
      return call.Enqueue(
          *stream,
          [work = work_, operands, alignment = alignment_](AccessCheck& check) {
            Declare(check, work.Touches(operands), work.AlsoReads(operands),
                    alignment);
          },
          [work = work_, operands] { work.Compute(operands); });
    });
    return ToStatus(machine_, result, rules.name);
  }

 private:
  Machine& machine_;
  const Work work_;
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
    return Prepare(Algorithm{config}, 1, stream);
  }

 private:
  template <typename Work>
  absl::StatusOr<std::unique_ptr<gpu::LibraryOperation>> Prepare(
      const Work& work, int alignment, CUstream stream) {
    const std::lock_guard lock(machine_->mutex);
    const Stream* found = machine_->streams.Find(stream);
    if (found == nullptr || found->device() != machine_->ThisThread().device) {
      return internal::FailedPrecondition(
          work.name(), " is prepared for a stream of the current context");
    }
    return std::make_unique<SimulatedOperation<Work>>(*machine_, work,
                                                      alignment);
  }

  const std::shared_ptr<Machine> machine_;
};

}  // namespace

std::unique_ptr<gpu::Libraries> MakeLibraries(
    std::shared_ptr<Machine> machine) {
  return std::make_unique<SimulatedLibraries>(std::move(machine));
}

}  // namespace sluice::sim
