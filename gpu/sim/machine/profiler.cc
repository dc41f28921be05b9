#include "sluice/gpu/sim/machine/profiler.h"

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/checker/block.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/ptx/engine.h"

namespace sluice::sim {
namespace {

// After this many warp instructions, as in a long loop, samples are as small as
// they can be.
constexpr double kPlenty = 1e8;

Interval AddressesOf(const Operand& operand) {
  const auto begin = reinterpret_cast<intptr_t>(operand.data);
  return {begin, begin + static_cast<int64_t>(operand.size)};
}

}  // namespace

void Profiler::Begin(std::string_view thunk, absl::Span<const Operand> operands,
                     int scratch) {
  thunk_ = thunk;
  IntervalSet inputs;
  IntervalSet all;
  for (int i = 0; i < std::ssize(operands); ++i) {
    if (i == scratch) continue;
    all.Assign(AddressesOf(operands[i]), {});
    if (operands[i].use != Operand::Use::kFill) {
      inputs.Assign(AddressesOf(operands[i]), {});
    }
  }
  operand_bytes_ = 0;
  all.ForEach({0, std::numeric_limits<int64_t>::max()},
              [&](Interval part, Present) { operand_bytes_ += part.size(); });
  for (const Operand& operand : operands) {
    if (!inputs.Find(AddressesOf(operand))) {
      ZeroLazily(const_cast<void*>(operand.data), operand.size);
    }
  }
}

ptx::Outcome Profiler::Run(const DeviceKernel& kernel, ptx::Launch launch) {
  launch.check = false;
  launch.count_traffic = true;
  launch.sample_instructions = issued_ < kPlenty ? sample_instructions_ : 1;
  ptx::Outcome outcome = ptx::Run(*kernel.code, *kernel.variables, launch);
  LaunchRecord& record = Add(kernel.name);
  record.grid = launch.grid;
  record.block = launch.block;
  record.shared_bytes =
      launch.shared_bytes + ptx::SignatureOf(*kernel.code).static_shared_bytes;
  if (outcome.fault && !exact_) {
    const std::string& message = outcome.fault->message;
    record.not_counted_because =
        absl::StrCat("it stopped on the values that sampling left: ",
                     message.substr(0, message.find('\n')));
    outcome.fault.reset();
    return outcome;
  }
  record.counts = outcome.counts;
  issued_ += static_cast<double>(outcome.counts.warp_instructions) *
             static_cast<double>(outcome.counts.blocks_run) /
             static_cast<double>(record.blocks());
  if (record.sampled()) Spoil();
  return outcome;
}

void Profiler::List(std::string_view kernel, std::string_view why) {
  Add(kernel).not_counted_because = why;
}

LaunchRecord& Profiler::Add(std::string_view kernel) {
  return records_.emplace_back(
      LaunchRecord{.thunk = thunk_,
                   .kernel = std::string(kernel),
                   .operand_bytes = std::exchange(operand_bytes_, 0)});
}

}  // namespace sluice::sim
