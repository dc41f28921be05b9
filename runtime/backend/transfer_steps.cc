#include "sluice/runtime/backend/transfer_steps.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::internal {

void ExpectFreeDuring(MemorySpace& space, const Ref<AsyncValue>& start,
                      Ref<DeviceEvent> use) {
  if (!space.can_fill_up()) return;
  start->AndThen(
      [&space, keep = Ref(&space.device().backend()), use = std::move(use)] {
        use->AndThen([expected = MemorySpace::ExpectedFree(space)] {});
      });
}

void CopyBytes(Backend* backend, void* to, const void* from, size_t size) {
  constexpr size_t kBytesPerThread = size_t{512} << 10;
  constexpr size_t kMaxThreads = 8;  // More only compete for memory bandwidth.
  const size_t threads = backend ? backend->device_workers().max_threads() : 1;
  const size_t parts = std::min({size / kBytesPerThread, kMaxThreads, threads});
  if (parts <= 1) {
    if (size > 0) std::memcpy(to, from, size);
    return;
  }
  const size_t part = RoundUp(size / parts + 1, kCacheLine);
  backend->device_workers().ParallelFor(
      static_cast<int64_t>(parts), [=](int64_t index) {
        const size_t begin = index * part;
        std::memcpy(static_cast<char*>(to) + begin,
                    static_cast<const char*>(from) + begin,
                    std::min(part, size - begin));
      });
}

absl::Status CopyOnHost(Backend& backend, std::string_view name,
                        const CopyOp& copy) {
  SLUICE_RETURN_IF_ERROR(backend.CheckHostAccess(
      name,
      {{copy.from.data, copy.size, false}, {copy.to.data, copy.size, true}}));
  Traced(
      [&] {
        return SpanInfo{.kind = TraceKind::kCopy,
                        .name = std::string(name),
                        .bytes = copy.size};
      },
      [&] { CopyBytes(&backend, copy.to.data, copy.from.data, copy.size); });
  return absl::OkStatus();
}

}  // namespace sluice::internal
