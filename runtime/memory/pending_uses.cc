#include "sluice/runtime/memory/pending_uses.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/device_event.h"

namespace sluice::internal {

void PendingUses::Add(Ref<DeviceEvent> event) {
  const HostOrder::Scope scope;
  // The usual cases, where one use follows another, keep a single entry.
  if (!events_.empty()) {
    Ref<DeviceEvent>& last = events_.back();
    if (last == event) return;
    if (last->IsKnownComplete()) {
      AddFinishedUse();
      last = std::move(event);
      return;
    }
  }
  if (events_.size() >= prune_at_) Prune();
  events_.push_back(std::move(event));
}

void PendingUses::Prune() {
  const HostOrder::Scope scope;
  PoolVector<size_t> latest;  // For each stream, where its event is kept.
  size_t kept = 0;
  for (Ref<DeviceEvent>& event : events_) {
    if (event->IsKnownComplete()) continue;
    if (const StreamMark* mark = event->IsDefined() ? event->mark() : nullptr) {
      const auto same = std::ranges::find_if(latest, [&](size_t index) {
        return &events_[index]->mark()->stream() == &mark->stream();
      });
      if (same != latest.end()) {
        Ref<DeviceEvent>& other = events_[*same];
        if (other->mark()->sequence() < mark->sequence()) other = event;
        continue;
      }
      latest.push_back(kept);
    }
    std::swap(events_[kept++], event);
  }
  events_.resize(kept);
  AddFinishedUse();
  prune_at_ = std::max<size_t>(2, 2 * kept);
}

}  // namespace sluice::internal
