#include "sluice/gpu/sim/ptx/run/faults.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sluice::sim::ptx {
namespace {

Place PlaceOf(const LaunchState& state, const Spot& spot) {
  Place place = {.block = Unflatten(spot.block, state.launch.grid),
                 .thread = Unflatten(spot.warp * kWarpSize + spot.lane,
                                     state.launch.block),
                 .ptx_line = spot.line};
  const auto& files = state.kernel.module->text().files;
  for (const auto& [index, function] : state.kernel.functions) {
    const auto after = std::ranges::upper_bound(function->sources, spot.line,
                                                {}, &SourceLine::ptx_line);
    if (after == function->sources.begin()) continue;
    const SourceLine& source = *std::prev(after);
    if (source.line == 0 || !files.contains(source.file)) continue;
    place.source_file = files.at(source.file);
    place.source_line = source.line;
  }
  return place;
}

std::string ThreadOf(const Place& place) {
  return absl::StrCat("thread (", absl::StrJoin(place.thread, ", "),
                      ") of block (", absl::StrJoin(place.block, ", "), ")");
}

std::string LineOf(const Place& place) {
  if (place.source_line == 0) return absl::StrCat("PTX line ", place.ptx_line);
  return absl::StrCat(place.source_file, ":", place.source_line, " (PTX line ",
                      place.ptx_line, ")");
}

std::string_view RaceFixFor(const Spot& spot, const Event& earlier) {
  if (earlier.kind & Event::kInFlight) {
    return "wait for the copy with cp.async.wait_group, and then, if another "
           "thread made it, at a barrier";
  }
  if (earlier.block != spot.block) {
    return "give each block its own bytes, use atomics of the device's scope, "
           "or hand the bytes over with a release and an acquire, such as "
           "__threadfence() both before a flag is set and after it is seen";
  }
  return earlier.warp == spot.warp
             ? "put __syncwarp() or __syncthreads() between them, or use "
               "atomics"
             : "put __syncthreads() between them, or use atomics";
}

}  // namespace

std::string Describe(const Bytes& bytes) {
  return absl::StrCat("bytes [", bytes.range.begin, ", ", bytes.range.end,
                      ") of ", bytes.memory);
}

Fault WithBytes(Fault fault, const Bytes& bytes) {
  fault.memory = bytes.memory;
  fault.buffer = bytes.buffer;
  fault.bytes = bytes.range;
  return fault;
}

Fault ThreadFault(const LaunchState& state, Fault::Kind kind, const Spot& spot,
                  std::string_view problem, std::string_view fix) {
  const Place place = PlaceOf(state, spot);
  return {.kind = kind,
          .message = absl::StrCat(ThreadOf(place), " ", problem, "\n  at ",
                                  LineOf(place)),
          .fix = std::string(fix),
          .place = place};
}

Fault WithOther(const LaunchState& state, Fault fault, const Spot& other,
                std::string_view what) {
  fault.earlier = PlaceOf(state, other);
  absl::StrAppend(&fault.message, "\n  ", ThreadOf(*fault.earlier), " ", what,
                  " at ", LineOf(*fault.earlier));
  return fault;
}

Fault RaceFault(const LaunchState& state, const Spot& spot, bool writes,
                const Conflict& conflict, const Bytes& bytes) {
  const Event& event = conflict.event;
  const Place later = PlaceOf(state, spot);
  const Place earlier =
      PlaceOf(state, {event.block, static_cast<uint32_t>(event.warp),
                      conflict.lane, static_cast<int>(event.line)});
  const auto access = [](std::string_view verb, const Place& place) {
    return absl::StrCat("\n  ", verb, " by ", ThreadOf(place), " at ",
                        LineOf(place));
  };
  const std::string_view earlier_verb =
      event.kind & Event::kInFlight ? "still being copied"
      : event.kind & Event::kWrites ? "written"
                                    : "read";
  return WithBytes(
      {.kind = Fault::Kind::kRace,
       .message = absl::StrCat("nothing orders two accesses to ",
                               Describe(bytes), access(earlier_verb, earlier),
                               access(writes ? "written" : "read", later)),
       .fix = std::string(RaceFixFor(spot, event)),
       .place = later,
       .earlier = earlier},
      bytes);
}

Fault AbsenceFault(const LaunchState& state, const Warp& warp, int lane) {
  const auto& [store, meeting, absent] = warp.block->absence;
  const Spot spot = SpotOf(warp, lane, meeting->line);
  Fault fault =
      meeting->action == Action::kBarrier
          ? ThreadFault(state, Fault::Kind::kBarrierDivergence, spot,
                        "waited at a barrier that another thread went round",
                        "move the barrier to where every thread reaches it")
          : ThreadFault(state, Fault::Kind::kMemberMask, spot,
                        "has a member mask that names a lane which went round "
                        "the instruction",
                        "name only the lanes that run the instruction");
  return WithOther(state, std::move(fault), absent, "went on to the code");
}

}  // namespace sluice::sim::ptx
