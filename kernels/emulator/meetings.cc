#include "sluice/kernels/emulator/meetings.h"

#include <bit>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

namespace sluice::code {
namespace {

using sluice_cuda::Meeting;
using sluice_cuda::Request;

// CUDA leaves a shuffle from an absent lane undefined. As a float this is NaN.
constexpr uint64_t kUndefinedLane = ~uint64_t{0};

template <typename Visit>
void ForEachLane(uint32_t lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

}  // namespace

void Meetings::Reset(unsigned running, unsigned count) {
  live_ = count - running;
  barrier_count_ = barrier_votes_ = next_ready_ = end_ready_ = 0;
  warps_.fill({});
  for (unsigned thread = running; thread < count; ++thread) {
    warps_[thread / kLanes].live |= 1U << thread % kLanes;
    if (thread != running) Wake(thread, 0);
  }
}

bool Meetings::Arrive(const Request& request) {
  const unsigned thread = request.thread;
  requests_[thread] = request;
  if (request.meeting == Meeting::kBarrier) {
    if (barrier_count_ > 0 &&
        requests_[at_barrier_[0]].group != request.group) {
      return false;
    }
    at_barrier_[barrier_count_++] = thread;
    barrier_votes_ += request.value != 0;
    TryBarrier();
    return true;
  }
  const uint32_t lane = 1U << thread % kLanes;
  if ((request.group & lane) == 0) return false;
  warps_[thread / kLanes].waiting |= lane;
  TryWarp(thread);
  return true;
}

void Meetings::Leave(unsigned thread) {
  --live_;
  Warp& warp = warps_[thread / kLanes];
  warp.live &= ~(1U << thread % kLanes);
  ForEachLane(warp.waiting, [&](unsigned lane) {
    if (warp.waiting >> lane & 1) TryWarp(thread / kLanes * kLanes + lane);
  });
  TryBarrier();
}

void Meetings::Wake(unsigned thread, uint64_t result) {
  results_[thread] = result;
  ready_[end_ready_++ % kMaxThreads] = thread;
}

void Meetings::TryBarrier() {
  if (barrier_count_ < live_) return;
  const uint64_t result = uint64_t{barrier_count_} << 32 | barrier_votes_;
  for (unsigned i = 0; i < barrier_count_; ++i) Wake(at_barrier_[i], result);
  barrier_count_ = barrier_votes_ = 0;
}

void Meetings::TryWarp(unsigned thread) {
  Warp& warp = warps_[thread / kLanes];
  const Request& asked = requests_[thread];
  const uint32_t members = asked.group & warp.live;
  if ((members & ~warp.waiting) != 0) return;

  const unsigned first = thread / kLanes * kLanes;
  const Request* lanes = &requests_[first];
  bool agreed = true;
  uint32_t ballot = 0;
  ForEachLane(members, [&](unsigned lane) {
    agreed &= lanes[lane].meeting == asked.meeting &&
              (lanes[lane].group & warp.live) == members;
    ballot |= uint32_t{lanes[lane].value != 0} << lane;
  });
  if (!agreed) return;

  warp.waiting &= ~members;
  ForEachLane(members, [&](unsigned lane) {
    uint64_t result = ballot;
    if (asked.meeting == Meeting::kShuffle) {
      const unsigned source = lanes[lane].detail % kLanes;
      result = members >> source & 1 ? lanes[source].value : kUndefinedLane;
    } else if (asked.meeting == Meeting::kMatch) {
      result = 0;
      ForEachLane(members, [&](unsigned other) {
        result |= uint64_t{lanes[other].value == lanes[lane].value} << other;
      });
    }
    Wake(first + lane, result);
  });
}

std::string Meetings::Explain(const Request& refused) const {
  if (refused.meeting != Meeting::kBarrier) {
    return absl::StrCat("thread ", refused.thread,
                        " calls a warp operation whose mask, 0x",
                        absl::Hex(refused.group), ", leaves out its own lane");
  }
  const Request& first = requests_[at_barrier_[0]];
  return absl::StrCat("a barrier is divergent: thread ", first.thread,
                      " waits at one on line ", first.detail, ", and thread ",
                      refused.thread, " at another on line ", refused.detail);
}

std::string Meetings::ExplainStall() const {
  unsigned warp = 0;
  while (warps_[warp].waiting == 0) ++warp;
  const Request& stuck =
      requests_[warp * kLanes + std::countr_zero(warps_[warp].waiting)];
  return absl::StrCat("a warp operation is divergent: thread ", stuck.thread,
                      " waits for the lanes 0x", absl::Hex(stuck.group),
                      ", of which some wait elsewhere");
}

}  // namespace sluice::code
