// The latency of the smallest offload.

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/client/client.h"
#include "sluice/tools/bench/benchmarks.h"
#include "sluice/tools/bench/measurement.h"

namespace sluice::tools {
namespace {

constexpr int kRoundTripRounds = 11;
constexpr int kBatch = 32;

// A thread that answers each call, the plain way.
class Echo {
 public:
  ~Echo() {
    Announce(Turn::kStop);
    thread_.join();
  }

  void Call() {
    Announce(Turn::kCallee);
    Await(Turn::kCaller);
  }

 private:
  enum class Turn { kCaller, kCallee, kStop };

  void Announce(Turn turn) {
    {
      std::lock_guard lock(mutex_);
      turn_ = turn;
    }
    changed_.notify_one();
  }

  // False once it is time to stop.
  bool Await(Turn turn) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return turn_ == turn || turn_ == Turn::kStop; });
    return turn_ == turn;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Turn turn_ = Turn::kCaller;
  std::thread thread_{[this] {
    while (Await(Turn::kCallee)) Announce(Turn::kCaller);
  }};
};

absl::StatusOr<double> TimeEcho() {
  Echo echo;
  echo.Call();
  return TimeRepeated(kBatch, [&] {
    echo.Call();
    return absl::OkStatus();
  });
}

// Adds the number of its calls so far, so that a stale result shows.
HostFunction CountingFunction() {
  return [caller = std::this_thread::get_id(),
          calls = int64_t{0}](const HostCall& call) mutable {
    call.results[0].as<int64_t>()[0] =
        call.arguments[0].as<int64_t>()[0] + ++calls;
    return Verify(std::this_thread::get_id() != caller,
                  "the host function ran on the calling thread");
  };
}

}  // namespace

absl::StatusOr<Measurement> MeasureOffloadRoundTrip(BackendKind backend) {
  SLUICE_ASSIGN_OR_RETURN(const auto client,
                          Client::Create({.backend = backend}));
  SLUICE_RETURN_IF_ERROR(
      client->registry().AddHostFunction("count", CountingFunction()));
  constexpr int64_t kInput = 1000;
  const Shape shape(ElementType::kS64, {});
  ProgramBuilder b("round_trip");
  const Pending call = b.HostExecuteStart("count", {b.Parameter("x", shape)});
  b.Result("y", b.HostExecuteDone(call)[0]);
  SLUICE_ASSIGN_OR_RETURN(const auto executable, client->Load(b.Build()));
  SLUICE_ASSIGN_OR_RETURN(const auto input,
                          client->CopyFromHostBuffer(&kInput, shape));

  int64_t runs = 0;
  const Timer offload = [&]() -> absl::StatusOr<double> {
    Ref<Buffer> result;
    SLUICE_ASSIGN_OR_RETURN(
        const double seconds, TimeRepeated(kBatch, [&]() -> absl::Status {
          SLUICE_ASSIGN_OR_RETURN(const auto run, executable->Execute({input}));
          ++runs;
          result = run[0];
          return result->GetReadyFuture().Await();
        }));
    SLUICE_ASSIGN_OR_RETURN(const Literal last, result->ToLiteral().Await());
    SLUICE_ASSIGN_OR_RETURN(const auto values, last.ToVector<int64_t>());
    SLUICE_RETURN_IF_ERROR(
        Verify(values[0] == kInput + runs, "the result is wrong"));
    return seconds;
  };
  SLUICE_ASSIGN_OR_RETURN(
      const std::vector<double> medians,
      InterleavedMedians(kRoundTripRounds, {offload, TimeEcho}));
  return Measurement{medians[0], medians[1], kMicroseconds,
                     "a mutex and condition-variable round trip"};
}

}  // namespace sluice::tools
