#include "sluice/runtime/backend/tracing.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/base/printable.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/memory_space.h"
#include "sluice/runtime/trace/trace_log.h"

namespace sluice::internal {
namespace {

constexpr std::string_view kHostProcess = "host";

constinit std::atomic<const TraceSpan::Ranges*> profiler_ranges{nullptr};
constinit std::atomic<uint64_t> last_call{0};

std::string ProcessOf(const Device& device, TraceLog& log) {
  if (device.backend().observer() == nullptr) return device.name();
  log.MarkSimulated();
  return absl::StrCat(device.name(), kSimulatedSuffix);
}

std::string ThisThreadName() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return absl::StrCat(name.data(), " ", gettid());
}

void Stamp(const std::shared_ptr<TraceLog>& log, Stream* stream,
           TraceLog::Edge edge) {
  if (DeviceTimer* timer = stream != nullptr ? stream->timer() : nullptr) {
    timer->Stamp(*stream, log, edge);
  } else {
    log->SetTime(edge, {.host = TraceLog::Now()});
  }
}

// The time is taken before the value. So however threads interleave, the latest
// sample has seen every change.
void Sample(TraceLog& log, std::string_view process, std::string_view name,
            absl::FunctionRef<MemoryStats()> read) {
  const TraceTime now = {.host = TraceLog::Now()};
  log.Add({.kind = TraceKind::kCounter,
           .begin = now,
           .end = now,
           .bytes = read().bytes_in_use},
          {.process = process, .name = name});
}

}  // namespace

TraceKind TraceKindOfCopy(MemoryKind from, MemoryKind to) {
  if ((from == MemoryKind::kDevice) == (to == MemoryKind::kDevice)) {
    return TraceKind::kCopy;
  }
  return to == MemoryKind::kDevice ? TraceKind::kUpload : TraceKind::kDownload;
}

SpanInfo DescribeCopy(const Transfer& transfer, const CopyOp& copy,
                      Stream& stream) {
  return {.kind = TraceKindOfCopy(copy.from.kind, copy.to.kind),
          .name = std::string(transfer.name),
          .stream = &stream,
          .call = transfer.done->trace_call,
          .bytes = copy.size};
}

TraceSpan::TraceSpan(const SpanInfo& info)
    : log_(TraceLog::Active()),
      stream_(info.stream),
      ranges_(profiler_ranges.load(std::memory_order_acquire)) {
  const std::string name =
      Printable(std::string_view(info.name).substr(0, TraceLog::kMaxNameBytes));
  if (ranges_ != nullptr) ranges_->push(name.c_str());
  if (!log_) return;
  const std::string process =
      stream_ ? ProcessOf(stream_->device(), *log_) : std::string(kHostProcess);
  std::string track(info.track);
  if (track.empty()) track = stream_ ? stream_->name() : ThisThreadName();
  slot_ = log_->Add({.kind = info.kind,
                     .run = info.run,
                     .call = info.call,
                     .bytes = info.bytes},
                    {process, track, name});
  if (slot_) Stamp(log_, stream_, {*slot_, /*is_end=*/false});
}

TraceSpan::~TraceSpan() {
  if (slot_) Stamp(log_, stream_, {*slot_, /*is_end=*/true});
  if (ranges_ != nullptr) ranges_->pop();
}

void TraceSpan::SetCall(uint64_t call) {
  if (slot_) log_->SetCall(*slot_, call);
}

void TraceSpan::SetRanges(const Ranges& ranges) {
  profiler_ranges.store(&ranges, std::memory_order_release);
}

uint64_t NewTraceCall() { return ++last_call; }

void TraceMemory(const MemorySpace& space) {
  if (space.kind() == MemoryKind::kUnpinnedHost) return;
  if (const std::shared_ptr<TraceLog> log = TraceLog::Active()) {
    Sample(*log, ProcessOf(space.device(), *log),
           absl::StrCat(MemoryKindName(space.kind()), " memory"),
           [&] { return space.stats(); });
  }
}

void TraceStaging(Backend& backend) {
  if (const std::shared_ptr<TraceLog> log = TraceLog::Active()) {
    Sample(*log, kHostProcess, absl::StrCat(backend.name(), " staging memory"),
           [&] { return backend.staging().stats(); });
  }
}

}  // namespace sluice::internal
