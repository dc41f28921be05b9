// When one resource is busy.
//
// Work is booked in the order in which it is dispatched, which is not the order
// in which it becomes ready. So a booking takes whatever time is still free
// from its earliest start on, in several pieces if it has to.

#ifndef SLUICE_THUNKS_TIMING_CALENDAR_H_
#define SLUICE_THUNKS_TIMING_CALENDAR_H_

#include <algorithm>
#include <iterator>
#include <map>

namespace sluice::internal::timing {

class Calendar {
 public:
  // Calls `piece(begin, end)` for each piece, and returns the end of the last.
  template <typename Visitor>
  double Book(double earliest, double seconds, Visitor piece) {
    if (seconds <= 0) return earliest;
    auto next = busy_.upper_bound(earliest);
    const bool extends =
        next != busy_.begin() && std::prev(next)->second >= earliest;
    double& end = extends
                      ? std::prev(next)->second
                      : busy_.emplace_hint(next, earliest, earliest)->second;
    while (next != busy_.end() && end + seconds > next->first) {
      if (next->first > end) piece(end, next->first);
      seconds = std::max(seconds - (next->first - end), 0.0);
      end = next->second;
      next = busy_.erase(next);
    }
    piece(end, end + seconds);
    return end += seconds;
  }

  // When the last booking ends.
  double end() const { return busy_.empty() ? 0 : busy_.rbegin()->second; }

  // Makes the last booking end at that later time.
  void ExtendTo(double end) {
    if (!busy_.empty()) busy_.rbegin()->second = end;
  }

 private:
  std::map<double, double> busy_;  // From each stretch's begin to its end.
};

}  // namespace sluice::internal::timing

#endif  // SLUICE_THUNKS_TIMING_CALENDAR_H_
