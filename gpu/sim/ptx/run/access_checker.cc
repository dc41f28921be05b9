#include "sluice/gpu/sim/ptx/run/access_checker.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/run/faults.h"

namespace sluice::sim::ptx {

void AccessChecker::BeginEvent(Warp& warp, int line, int kind) {
  if (state_.history.Begin(warp.order, line, kind)) return;
  throw Stop{ThreadFault(
      state_, Fault::Kind::kLimit,
      SpotOf(warp, std::countr_zero(warp.live), line),
      "makes more accesses than the checker can keep, which is those of 58 "
      "million warp instructions",
      "check a smaller problem")};
}

void AccessChecker::Begin(Warp& warp, int line, const Access& access,
                          const Targets& targets, int kind) {
  lanes_ = 0;
  if (!state_.checks) return;
  Lanes tracked = targets.shared;
  Lanes suspect = 0;
  ForEachLane(targets.global, [&](int lane) {
    tracked |= Lanes{targets.windows[lane]->is_tracked} << lane;
    suspect |= Lanes{targets.windows[lane]->has_unwritten} << lane;
  });
  lanes_ = tracked | suspect;
  warp_ = &warp;
  line_ = line;
  access_ = &access;
  targets_ = &targets;
  if (tracked == 0) return;
  BeginEvent(warp, line,
             kind | (access.is_strong ? Event::kStrong : 0) |
                 (access.is_block_scoped ? Event::kBlockScoped : 0) |
                 (access.observes ? Event::kObserves : 0));
}

void AccessChecker::Read(int lane, int bytes) {
  bool is_written = targets_->windows[lane]->is_tracked;
  if (is_written) {
    if (const std::optional<Conflict> conflict =
            state_.history.Read(ShadowOf(lane), targets_->addresses[lane],
                                bytes, lane, is_written)) {
      StopAtRace(lane, bytes, /*writes=*/false, *conflict);
    }
  }
  if (!is_written) SuspectIfUnwritten(lane, bytes);
  if (access_->is_strong) {
    state_.order.Observe(warp_->order, lane, targets_->data[lane], *access_,
                         /*is_atomic=*/false);
  }
}

void AccessChecker::Write(int lane, int bytes, const std::byte* value) {
  const std::byte* data = targets_->data[lane];
  if (const std::optional<Conflict> conflict =
          state_.history.Write(ShadowOf(lane), targets_->addresses[lane], bytes,
                               lane, data, value)) {
    StopAtRace(lane, bytes, /*writes=*/true, *conflict);
  }
  if (access_->is_strong) {
    state_.order.Publish(warp_->order, lane, data, *access_,
                         targets_->shared >> lane & 1, /*continues=*/false);
  }
}

void AccessChecker::Update(int lane, int bytes, bool uses_value) {
  const std::byte* data = targets_->data[lane];
  if (uses_value) SuspectIfUnwritten(lane, bytes);
  state_.order.Observe(warp_->order, lane, data, *access_, /*is_atomic=*/true);
  if (const std::optional<Conflict> conflict =
          state_.history.Write(ShadowOf(lane), targets_->addresses[lane], bytes,
                               lane, nullptr, nullptr)) {
    StopAtRace(lane, bytes, /*writes=*/true, *conflict);
  }
  state_.order.Publish(warp_->order, lane, data, *access_,
                       targets_->shared >> lane & 1, /*continues=*/true);
}

void AccessChecker::Land(Warp& warp, const CopiesInFlight& copies,
                         Lanes lanes) {
  BeginEvent(warp, copies.line, Event::kWrites);
  ForEachLane(lanes, [&](int lane) {
    state_.history.Land(*warp.block->shadow, copies.addresses[lane],
                        copies.bytes, lane);
  });
}

// A word with some value in it passes, since structs are copied with their
// padding.
bool AccessChecker::HasNoValue(int lane, int64_t begin, int64_t end) const {
  if (!(targets_->shared >> lane & 1)) {
    const std::vector<ByteRange>& ranges = map_.unwritten();
    const auto range =
        std::ranges::upper_bound(ranges, begin, {}, &ByteRange::end);
    if (range == ranges.end() || range->begin > begin || range->end < end)
      return false;
  }
  return !ShadowOf(lane).IsAnyWritten(begin, end);
}

void AccessChecker::SuspectIfUnwritten(int lane, int bytes) {
  const Window& window = *targets_->windows[lane];
  if (!window.has_unwritten || state_.suspected) return;
  auto begin = static_cast<int64_t>(targets_->addresses[lane]);
  const int64_t end = begin + bytes;
  bytes = std::min<int>(bytes, access_->element_bytes);
  while (begin < end && !HasNoValue(lane, begin, begin + bytes)) begin += bytes;
  if (begin == end) return;
  state_.doubts_a_read = true;
  const Bytes where = window.BytesAt(begin, bytes);
  state_.suspected =
      WithBytes(ThreadFault(state_, Fault::Kind::kUnwrittenRead,
                            SpotOf(*warp_, lane, line_),
                            absl::StrCat("reads ", Describe(where),
                                         ", which nothing has written"),
                            "write these bytes first, or do not read them"),
                where);
}

void AccessChecker::StopAtRace(int lane, int bytes, bool writes,
                               const Conflict& conflict) const {
  state_.doubts_a_read |= !writes || !(conflict.event.kind & Event::kWrites);
  throw Stop{RaceFault(
      state_, SpotOf(*warp_, lane, line_), writes, conflict,
      targets_->windows[lane]->BytesAt(targets_->addresses[lane], bytes))};
}

std::vector<std::vector<ByteRange>> AccessChecker::FindUnwritten() {
  std::vector<std::vector<ByteRange>> all;
  const std::vector<ByteRange> left = global_.WithoutWritten(map_.unwritten());
  for (const Buffer& buffer : state_.launch.buffers) {
    const Window& window = map_.WindowOfBuffer(all.size());
    const auto base = static_cast<int64_t>(window.begin);
    const ByteRange whole = {base, base + buffer.size};
    std::vector<ByteRange>& own = all.emplace_back();
    for (const auto [begin, end] : left) {
      const ByteRange part = {std::max(begin, whole.begin) - base,
                              std::min(end, whole.end) - base};
      if (part.begin < part.end) own.push_back(part);
    }
    if (buffer.use != Buffer::Use::kFill) continue;
    const std::vector<ByteRange> missed = global_.WithoutWritten({whole});
    if (missed.empty()) continue;
    const Bytes where =
        window.BytesAt(missed[0].begin, missed[0].end - missed[0].begin);
    throw Stop{WithBytes(
        {.kind = Fault::Kind::kUnwrittenOutput,
         .message = absl::StrCat("no thread writes ", Describe(where),
                                 ", which is an output"),
         .fix = "launch enough threads to write all of it, or declare it as "
                "updated"},
        where)};
  }
  return all;
}

}  // namespace sluice::sim::ptx
