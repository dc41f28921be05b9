#include "sluice/compiler/fit/prefetch.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <vector>

#include "sluice/compiler/fit/profile.h"
#include "sluice/compiler/time/model.h"

namespace sluice::compiler {
namespace {

// A copy is given this much more time than it should take.
constexpr double kCaution = 1.25;

struct Stretching {
  PlannedCopy* copy;
  bool is_upload;

  // Moves the end that costs memory by up to `most` steps. It returns whether
  // there is any point in going on.
  bool Advance(int most, double limit, MemoryProfile& profile) const {
    int& end = is_upload ? copy->span.begin : copy->span.end;
    const auto over = [&](int steps) {
      return is_upload ? Span{end - steps, end} : Span{end, end + steps};
    };
    const int wanted = std::min(most, std::abs(copy->furthest - end));
    const auto fits = [&](int steps) {
      return copy->bytes == 0 ||
             profile.Peak(over(steps)) + copy->bytes <= limit;
    };
    const int steps = fits(wanted)
                          ? wanted
                          : *std::ranges::partition_point(
                                std::views::iota(1, wanted + 1), fits) -
                                1;
    profile.Add(over(steps), copy->bytes);
    end += is_upload ? -steps : steps;
    return steps == most;
  }
};

}  // namespace

void StretchCopies(const Steps& steps, const Machine& machine, double limit,
                   Residency& residency) {
  const std::vector<double> times = StartTimes(steps);
  const auto first_step_from = [&](double time) {
    return static_cast<int>(std::ranges::lower_bound(times, time) -
                            times.begin());
  };
  const auto seconds_for = [&](const PlannedCopy& copy,
                               MemoryKind destination) {
    return CopySeconds(steps.values[copy.value].bytes, destination, machine);
  };
  std::vector<Stretching> moving;

  std::ranges::stable_sort(
      residency.downloads, {},
      [](const PlannedCopy& copy) { return copy.span.begin; });
  for (double done = 0; PlannedCopy& copy : residency.downloads) {
    const double seconds = seconds_for(copy, MemoryKind::kPinnedHost);
    done = std::max(done, times[copy.span.begin]) + seconds;
    const int wish = first_step_from(done + (kCaution - 1) * seconds);
    copy.furthest = std::clamp(wish, copy.span.end, copy.furthest);
    moving.push_back({&copy, false});
  }

  std::ranges::stable_sort(residency.uploads, {}, [](const PlannedCopy& copy) {
    return copy.span.end;
  });
  for (double start = times.back();
       PlannedCopy& copy : std::views::reverse(residency.uploads)) {
    const double seconds = seconds_for(copy, MemoryKind::kDevice);
    start = std::min(start, times[copy.span.end]) - seconds;
    const int wish = first_step_from(start - (kCaution - 1) * seconds) - 1;
    copy.furthest = std::clamp(wish, copy.furthest, copy.span.begin);
  }
  for (PlannedCopy& copy : residency.uploads) moving.push_back({&copy, true});

  for (int most = 1; !moving.empty(); most += (most + 1) / 2) {
    std::erase_if(moving, [&](const Stretching& one) {
      return !one.Advance(most, limit, residency.profile);
    });
  }
}

}  // namespace sluice::compiler
