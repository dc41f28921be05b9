// The part of MemoryUnit that runs cp.async.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <utility>

#include "sluice/gpu/sim/ptx/run/faults.h"
#include "sluice/gpu/sim/ptx/run/memory_unit.h"
#include "sluice/gpu/sim/ptx/run/traffic.h"

namespace sluice::sim::ptx {
namespace {

// Past this, the oldest copies count as finished, as they would be on a GPU.
constexpr size_t kMostCopiesInFlight = 4096;

uint64_t AddressOf(const Issue& issue, int operand, const Access& access,
                   int lane) {
  return access.offset + (access.has_wide_address
                              ? issue.operand<uint64_t>(operand)[lane]
                              : issue.operand<uint32_t>(operand)[lane]);
}

}  // namespace

// For a lane that copies fewer bytes than the instruction's size.
void MemoryUnit::ReadPart(const Issue& issue, int lane, int bytes,
                          std::byte* to) {
  const Access& access = issue.access(1);
  const int line = issue.instruction.line;
  targets_.addresses[lane] = AddressOf(issue, 1, access, lane);
  map_.Locate(issue.warp, issue.frame, line, access, bytes, /*writes=*/false,
              LaneBit(lane), targets_);
  if (state_.launch.count_traffic) {
    CountTraffic(targets_, bytes, /*writes=*/false, state_.counts);
  }
  std::memcpy(to, targets_.data[lane], bytes);
  checker_.Begin(issue.warp, line, access, targets_, 0);
  for (int i = 0; i < bytes && checker_.lanes() != 0; ++i) {
    checker_.Read(lane, 1);
    ++targets_.addresses[lane];
  }
}

void MemoryUnit::CopyAsync(const Issue& issue) {
  const int size = issue.access().bytes();
  const uint32_t* wanted = issue.operand<uint32_t>(2);
  LaneBytes values = {};
  Lanes whole = 0;
  ForEachLane(issue.lanes, [&](int lane) {
    if (std::cmp_greater(wanted[lane], size)) {
      throw Stop{ThreadFault(state_, Fault::Kind::kTrap,
                             SpotOf(issue.warp, lane, issue.instruction.line),
                             "gives cp.async more bytes to read than it copies",
                             "clamp the size of the source")};
    }
    if (std::cmp_equal(wanted[lane], size)) {
      whole |= LaneBit(lane);
    } else if (wanted[lane] > 0) {
      ReadPart(issue, lane, static_cast<int>(wanted[lane]),
               values[lane].data());
    }
  });
  Read(issue, 1, issue.access(1), whole);
  ForEachLane(whole, [&](int lane) {
    std::memcpy(values[lane].data(), targets_.data[lane], size);
  });
  Write(issue, issue.access(), issue.lanes, values, Event::kInFlight);
  if (!state_.checks) return;

  Warp& warp = issue.warp;
  CopiesInFlight& copies = warp.copies.emplace_back(CopiesInFlight{
      issue.instruction.line, size, issue.lanes, {}, warp.groups_committed});
  std::ranges::copy(targets_.addresses, copies.addresses.begin());
  if (warp.copies.size() <= kMostCopiesInFlight) return;
  checker_.Land(warp, warp.copies.front(), warp.copies.front().lanes);
  warp.copies.pop_front();
}

void MemoryUnit::WaitForCopies(const Issue& issue) {
  Warp& warp = issue.warp;
  for (CopiesInFlight& copies : warp.copies) {
    Lanes landed = 0;
    ForEachLane(copies.lanes & issue.lanes, [&](int lane) {
      const uint32_t age = warp.groups_committed[lane] - copies.groups[lane];
      if (age > issue.instruction.detail) landed |= LaneBit(lane);
    });
    if (landed != 0) checker_.Land(warp, copies, landed);
    copies.lanes &= ~landed;
  }
  std::erase_if(warp.copies,
                [](const CopiesInFlight& copies) { return copies.lanes == 0; });
}

}  // namespace sluice::sim::ptx
