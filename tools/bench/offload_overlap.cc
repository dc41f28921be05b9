// How well host work hides behind device work that takes as long.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "sluice/client/client.h"
#include "sluice/tools/bench/benchmarks.h"
#include "sluice/tools/bench/measurement.h"

namespace sluice::tools {
namespace {

constexpr int kOverlapRounds = 9;
constexpr int kCalibrationPasses = 3;
constexpr int kCalibrationRounds = 3;
constexpr double kTargetSeconds = 0.03;
constexpr double kMaxImbalance = 0.05;
constexpr int kAttempts = 3;

struct Work {
  int64_t products = 0;  // On the device.
  int64_t steps = 0;     // On the host.
};

// An xorshift generator: each step needs the last, and touches no memory.
uint64_t Churn(int64_t steps) {
  uint64_t state = 1;
  for (int64_t i = 0; i < steps; ++i) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
  }
  return state;
}

absl::Status ChurnOnHost(const HostCall& call) {
  call.results[0].as<uint64_t>()[0] = Churn(call.arguments[0].as<int64_t>()[0]);
  return absl::OkStatus();
}

// Each product adds exactly one to every element of the sum.
Value AddProducts(ProgramBuilder& b, int64_t size, int64_t products) {
  const auto filled = [&](float value) {
    Value matrix = b.Temporary(F32({size, size}));
    b.Memset(matrix, std::bit_cast<uint32_t>(value));
    return matrix;
  };
  const Value ones = filled(1);
  const Value shares = filled(1.0F / size);
  Value sum = filled(0);
  b.Loop(products, [&] { b.Gemm(ones, shares, {.beta = 1, .out = sum}); });
  return sum;
}

// Its results are the sum, the state, or both in that order.
absl::StatusOr<Program> BuildProgram(BackendKind backend, const Work& work) {
  ProgramBuilder b("overlap");
  const Value steps = b.Parameter("steps", Shape(ElementType::kU64, {}));
  Pending call;
  if (work.steps > 0) call = b.HostExecuteStart("churn", {steps});
  if (work.products > 0) {
    // On a GPU, small products would measure the host launching them.
    const int64_t size = backend == BackendKind::kCuda ? 2048 : 256;
    b.Result("sum", AddProducts(b, size, work.products));
  }
  if (work.steps > 0) b.Result("state", b.HostExecuteDone(call)[0]);
  return b.Build();
}

template <typename T>
absl::Status VerifyAllEqual(Buffer& buffer, T expected) {
  SLUICE_ASSIGN_OR_RETURN(const Literal literal, buffer.ToLiteral().Await());
  SLUICE_ASSIGN_OR_RETURN(const auto values, literal.ToVector<T>());
  return Verify(std::ranges::count(values, expected) == std::ssize(values),
                "a result is wrong");
}

absl::StatusOr<Timer> MakeTimer(const Client& client, const Work& work) {
  SLUICE_ASSIGN_OR_RETURN(const auto executable,
                          client.Load(BuildProgram(client.backend(), work)));
  SLUICE_ASSIGN_OR_RETURN(
      const auto steps,
      client.CopyFromHostBuffer(&work.steps, Shape(ElementType::kU64, {})));
  return [=, state = Churn(work.steps)]() -> absl::StatusOr<double> {
    const Stopwatch stopwatch;
    SLUICE_ASSIGN_OR_RETURN(const Execution run, executable->Execute({steps}));
    SLUICE_RETURN_IF_ERROR(run.GetReadyFuture().Await());
    const double seconds = stopwatch.seconds();
    if (work.products > 0) {
      SLUICE_RETURN_IF_ERROR(VerifyAllEqual<float>(*run[0], work.products));
    }
    if (work.steps > 0) {
      SLUICE_RETURN_IF_ERROR(VerifyAllEqual(*run.results().back(), state));
    }
    return seconds;
  };
}

absl::StatusOr<std::vector<double>> TimeEach(const Client& client, int rounds,
                                             const std::vector<Work>& works) {
  std::vector<Timer> timers;
  for (const Work& work : works) {
    SLUICE_ASSIGN_OR_RETURN(timers.emplace_back(), MakeTimer(client, work));
  }
  return InterleavedMedians(rounds, timers);
}

// Scales the products to the target, and the finer-grained steps to them.
absl::StatusOr<Work> Calibrate(const Client& client) {
  Work work = {.products = 4, .steps = 1'000'000};
  for (int pass = 0; pass < kCalibrationPasses; ++pass) {
    SLUICE_ASSIGN_OR_RETURN(
        const std::vector<double> alone,
        TimeEach(client, kCalibrationRounds,
                 {{.products = work.products}, {.steps = work.steps}}));
    const double product_seconds = alone[0] / work.products;
    const double step_seconds = alone[1] / work.steps;
    work.products = std::ceil(kTargetSeconds / product_seconds);
    work.steps = std::ceil(work.products * product_seconds / step_seconds);
  }
  return work;
}

}  // namespace

absl::StatusOr<Measurement> MeasureOffloadOverlap(BackendKind backend) {
  SLUICE_ASSIGN_OR_RETURN(
      const auto client,
      Client::Create({.backend = backend, .device_threads = 1}));
  SLUICE_RETURN_IF_ERROR(
      client->registry().AddHostFunction("churn", ChurnOnHost));
  SLUICE_ASSIGN_OR_RETURN(Work work, Calibrate(*client));
  // Unequal work flatters the ratio, and the machine's speed may have drifted.
  for (int attempt = 1;; ++attempt) {
    SLUICE_ASSIGN_OR_RETURN(
        const std::vector<double> medians,
        TimeEach(*client, kOverlapRounds,
                 {work, {.products = work.products}, {.steps = work.steps}}));
    const double device = medians[1];
    const double host = medians[2];
    Measurement row = {medians[0], std::max(device, host), kMilliseconds,
                       "the slower of device and host alone"};
    if (std::abs(device - host) <= kMaxImbalance * row.baseline) return row;
    if (attempt == kAttempts) {
      row.note = absl::StrFormat(
          "The machine is too noisy to balance the overlap: the device took "
          "%.1f ms and the host %.1f ms.",
          device * 1e3, host * 1e3);
      return row;
    }
    work.steps = std::ceil(work.steps * device / host);
  }
}

}  // namespace sluice::tools
