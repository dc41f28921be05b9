#include "sluice/gpu/gpu_transfer.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/staging_pool.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::gpu {
namespace {

using internal::AsyncValue;
using internal::CopyOp;
using internal::Staging;
using internal::Transfer;

// One being filled, one being copied, and one to cover the watcher's delay.
constexpr size_t kChunksInFlight = 3;

bool OnDevice(const internal::Region& region) {
  return region.kind == MemoryKind::kDevice;
}

GpuStream& StreamFor(GpuDevice& device, const Transfer& transfer) {
  for (const CopyOp& copy : transfer.copies) {
    if (OnDevice(copy.to)) return device.InboundStream(copy.from.kind);
  }
  return device.stream(GpuDevice::kDownload);
}

void NameWork(const GpuDevice& device, const Transfer& transfer) {
  if (auto* observer = device.backend().observer()) {
    observer->NameWork(transfer.name);
  }
}

absl::Status Copy(GpuStream& stream, const Transfer& transfer,
                  const CopyOp& copy) {
  return internal::Traced([&] { return DescribeCopy(transfer, copy, stream); },
                          [&] { return stream.Copy(copy); });
}

void EnqueueDirect(GpuDevice& device, const Transfer& transfer) {
  const bool uploads = !OnDevice(transfer.copies.front().from);
  GpuStream& stream =
      transfer.after
          ? device.stream(uploads ? GpuDevice::kPrefetch : GpuDevice::kOffload)
          : StreamFor(device, transfer);
  NameWork(device, transfer);
  absl::Status status;
  if (transfer.after) status = stream.Wait(*transfer.after);
  for (const CopyOp& copy : transfer.copies) {
    if (status.ok()) status = Copy(stream, transfer, copy);
  }
  RecordOrFail(stream, transfer.done, std::move(status)).IgnoreError();
}

// Only one thread at a time works on it: each wait ends in the next Advance.
class ChunkedTransfer : public internal::RefCounted {
 public:
  ChunkedTransfer(GpuDevice& device, Transfer transfer)
      : backend_(&device.backend()),
        expected_free_(device.memory_space()),
        device_(device),
        stream_(StreamFor(device, transfer)),
        transfer_(std::move(transfer)) {}

  void Start() {
    ResumeAfter(transfer_.after ? transfer_.after->Completion()
                                : internal::ResolvedValue());
  }

 private:
  struct Chunk {
    Ref<AsyncValue> copied;
    Ref<Staging> downloaded;  // Null for an upload, which releases its own.
    CopyOp to_destination;
  };

  void ResumeAfter(const Ref<AsyncValue>& value) {
    value->AndThen([self = Ref(this), value] {
      self->status_.Update(value->status());
      internal::RunCopyStep(self->device_, self->transfer_.total_size(),
                            [self] { self->Advance(); });
    });
  }

  void Advance() {
    NameWork(device_, transfer_);
    while (true) {
      const bool more = status_.ok() && next_ < transfer_.copies.size();
      Ref<AsyncValue> next_chunk;
      if (more && chunks_.size() < kChunksInFlight) {
        status_ = CopyNextPiece(next_chunk);
        if (!next_chunk) continue;
      }
      // Downloaded chunks come back only through this loop, so it must not wait
      // for another while it holds one.
      const bool holds_chunks = std::ranges::any_of(
          chunks_, [](const Chunk& chunk) { return bool{chunk.downloaded}; });
      if (!holds_chunks && !more) return Finish();
      if (!holds_chunks && next_chunk) return ResumeAfter(next_chunk);
      const Ref<AsyncValue> oldest = chunks_.front().copied;
      if (!oldest->IsResolved()) return ResumeAfter(oldest);
      RetireOldest();
    }
  }

  // Sets `next_chunk` instead, if it has to wait for one.
  absl::Status CopyNextPiece(Ref<AsyncValue>& next_chunk) {
    const CopyOp& copy = transfer_.copies[next_];
    if (!OnDevice(copy.from) && !OnDevice(copy.to)) {
      ++next_;
      return CopyOnHost(*backend_, transfer_.name, copy);
    }
    if (copy.is_direct()) {
      ++next_;
      ends_on_stream_ = true;
      return Copy(stream_, transfer_, copy);
    }
    internal::StagingPool& pool = backend_->staging();
    const CopyOp piece = {copy.from.At(offset_), copy.to.At(offset_),
                          std::min(copy.size - offset_, pool.chunk_size())};
    SLUICE_ASSIGN_OR_RETURN(auto grant, pool.AcquireChunk(piece.size));
    if (!grant.staging) {
      next_chunk = std::move(grant.retry_after);
      return absl::OkStatus();
    }
    offset_ += piece.size;
    if (offset_ == copy.size) {
      ++next_;
      offset_ = 0;
    }
    return CopyThroughChunk(piece, std::move(grant.staging));
  }

  absl::Status CopyThroughChunk(const CopyOp& piece, Ref<Staging> chunk) {
    const CopyOp in = {piece.from, chunk->region(), piece.size};
    const CopyOp out = {chunk->region(), piece.to, piece.size};
    const bool upload = OnDevice(piece.to);
    if (upload)
      SLUICE_RETURN_IF_ERROR(CopyOnHost(*backend_, transfer_.name, in));
    const Ref<DeviceEvent> copied = device_.NewEvent({"a chunk of a transfer"});
    absl::Status status = RecordOrFail(
        stream_, copied, Copy(stream_, transfer_, upload ? out : in));
    if (upload) {
      ends_on_stream_ = true;
      ReleaseAfter(std::exchange(chunk, nullptr), *copied);
    }
    chunks_.push_back({copied->Completion(), std::move(chunk), out});
    return status;
  }

  void RetireOldest() {
    const Chunk chunk = std::move(chunks_.front());
    chunks_.erase(chunks_.begin());
    status_.Update(chunk.copied->status());
    if (chunk.downloaded && status_.ok()) {
      status_ = CopyOnHost(*backend_, transfer_.name, chunk.to_destination);
    }
  }

  void Finish() {
    if (ends_on_stream_) {
      RecordOrFail(stream_, transfer_.done, status_).IgnoreError();
    } else {
      transfer_.done->SetDefinedStatus(status_);
    }
  }

  const Ref<internal::Backend> backend_;
  // The transfer may be the last use of a deleted buffer.
  const MemorySpace::ExpectedFree expected_free_;
  GpuDevice& device_;
  GpuStream& stream_;
  const Transfer transfer_;

  absl::Status status_;
  size_t next_ = 0;    // The copy in progress.
  size_t offset_ = 0;  // How much of it has been started.
  bool ends_on_stream_ = false;
  internal::PoolVector<Chunk> chunks_;
};

}  // namespace

void StartTransfer(GpuDevice& device, Transfer transfer) {
  std::erase_if(transfer.copies,
                [](const CopyOp& copy) { return copy.size == 0; });
  if (transfer.copies.empty() && transfer.after) {
    transfer.done->SetFrom(*transfer.after);
  } else if (transfer.copies.empty()) {
    transfer.done->SetDefinedStatus(absl::OkStatus());
  } else if (std::ranges::all_of(transfer.copies, &CopyOp::is_direct)) {
    EnqueueDirect(device, transfer);
  } else {
    internal::MakeRef<ChunkedTransfer>(device, std::move(transfer))->Start();
  }
}

}  // namespace sluice::gpu
