#include "sluice/gpu/sim/ptx/run/collectives.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace sluice::sim::ptx {
namespace {

// A value from a lane that takes no part is undefined. It is NaN here.
constexpr uint32_t kUndefinedWord = ~uint32_t{0};

void Shuffle(Collective mode, Lanes members, CollectiveValues& lanes) {
  ForEachLane(members, [&](int lane) {
    const int given = static_cast<int>(lanes.source_lanes[lane] & 31);
    const int segment = static_cast<int>(lanes.lane_bounds[lane] >> 8 & 31);
    const int clamp = static_cast<int>(lanes.lane_bounds[lane] & 31);
    const int first = lane & segment;
    const int bound = first | (clamp & ~segment);
    int source = first | (given & ~segment);
    if (mode == Collective::kShuffleUp) source = lane - given;
    if (mode == Collective::kShuffleDown) source = lane + given;
    if (mode == Collective::kShuffleButterfly) source = lane ^ given;
    const bool in_range =
        mode == Collective::kShuffleUp ? source >= bound : source <= bound;
    if (!in_range) source = lane;
    lanes.words[lane] =
        members >> source & 1 ? lanes.values[source] : kUndefinedWord;
    lanes.predicates |= Lanes{in_range} << lane;
  });
}

Lanes LanesWith(uint64_t value, Lanes members, const CollectiveValues& lanes) {
  Lanes equal = 0;
  ForEachLane(members, [&](int lane) {
    equal |= Lanes{lanes.values[lane] == value} << lane;
  });
  return equal;
}

uint32_t Reduce(Collective operation, uint32_t a, uint32_t b) {
  switch (operation) {
    case Collective::kMinUnsigned:
      return std::min(a, b);
    case Collective::kMaxUnsigned:
      return std::max(a, b);
    case Collective::kMinSigned:
      return std::min(static_cast<int32_t>(a), static_cast<int32_t>(b));
    case Collective::kMaxSigned:
      return std::max(static_cast<int32_t>(a), static_cast<int32_t>(b));
    case Collective::kAnd:
      return a & b;
    case Collective::kOr:
      return a | b;
    case Collective::kXor:
      return a ^ b;
    default:
      return a + b;
  }
}

}  // namespace

void RunCollective(Collective operation, Lanes members,
                   CollectiveValues& lanes) {
  using enum Collective;
  if (operation <= kShuffleIndex) return Shuffle(operation, members, lanes);
  const int first = std::countr_zero(members);
  uint32_t word = 0;
  bool holds = false;
  if (operation <= kBallot) {
    word = LanesWith(1, members, lanes);
    holds = operation == kAny
                ? word != 0
                : word == members || (operation == kUniform && word == 0);
  } else if (operation == kMatchAny) {
    return ForEachLane(members, [&](int lane) {
      lanes.words[lane] = LanesWith(lanes.values[lane], members, lanes);
    });
  } else if (operation == kMatchAll) {
    holds = LanesWith(lanes.values[first], members, lanes) == members;
    word = holds ? members : 0;
  } else if (operation == kElect) {
    word = first;
    lanes.predicates |= LaneBit(first);
  } else if (operation != kSyncWarp) {
    word = lanes.values[first];
    ForEachLane(members & (members - 1), [&](int lane) {
      word = Reduce(operation, word, lanes.values[lane]);
    });
  }
  ForEachLane(members, [&](int lane) { lanes.words[lane] = word; });
  if (holds) lanes.predicates |= members;
}

}  // namespace sluice::sim::ptx
