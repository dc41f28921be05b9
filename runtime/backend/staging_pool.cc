#include "sluice/runtime/backend/staging_pool.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/size_class.h"

namespace sluice::internal {
namespace {

constexpr int kReservedChunks = 2;
constexpr size_t kSmallestChunk = size_t{4} << 10;
constexpr size_t kLargestChunk = size_t{4} << 20;

}  // namespace

class StagingPool::Block final : public Staging {
 public:
  Block(StagingPool& pool, Source source, void* data, size_t size)
      : Staging({data, source == Source::kPageable ? MemoryKind::kUnpinnedHost
                                                   : MemoryKind::kPinnedHost}),
        backend_(&pool.backend_),
        pool_(pool),
        source_(source),
        size_(size) {}

  ~Block() override {
    if (source_ == Source::kPageable) {
      backend_->heap().Free(region().data, size_);
      return;
    }
    pool_.pinned_->Free(region().data, size_);
    pool_.Uncount(source_, size_, returning_);
  }

  void MarkReturning() override {
    if (source_ != Source::kShared || std::exchange(returning_, true)) return;
    std::lock_guard lock(pool_.mutex_);
    pool_.returning_bytes_ += RoundUpToClass(size_);
  }

 private:
  const Ref<Backend> backend_;
  StagingPool& pool_;
  const Source source_;
  const size_t size_;
  bool returning_ = false;
};

void ReleaseAfter(Ref<Staging> staging, DeviceEvent& event) {
  staging->MarkReturning();
  event.OnComplete([staging = std::move(staging)](const absl::Status&) {});
}

size_t StagingPool::EffectiveLimit(size_t limit) {
  return std::max(limit, kReservedChunks * kSmallestChunk);
}

StagingPool::StagingPool(Backend& backend, std::unique_ptr<BlockCache> pinned,
                         size_t limit)
    : backend_(backend),
      pinned_(std::move(pinned)),
      limit_(EffectiveLimit(limit)),
      chunk_size_(std::clamp(std::bit_floor(limit_ / 8), kSmallestChunk,
                             kLargestChunk)),
      shared_limit_(limit_ - kReservedChunks * chunk_size_) {}

// Under the mutex.
bool StagingPool::TakeShared(size_t size) {
  if (size > shared_limit_ ||
      RoundUpToClass(size) > shared_limit_ - shared_bytes_) {
    return false;
  }
  shared_bytes_ += RoundUpToClass(size);
  return true;
}

// Under the mutex.
Ref<AsyncValue> StagingPool::NextReturn() {
  if (!next_return_) {
    next_return_ = MakeRef<AsyncValue>(ValueOrigin{"pinned staging memory"});
  }
  return next_return_;
}

absl::StatusOr<StagingPool::Grant> StagingPool::Acquire(size_t size) {
  Source source = Source::kShared;
  if (std::lock_guard lock(mutex_); !TakeShared(size)) {
    const size_t held = shared_bytes_ - returning_bytes_;
    if (size <= shared_limit_ && RoundUpToClass(size) <= shared_limit_ - held) {
      return Grant{.retry_after = NextReturn()};
    }
    source = Source::kPageable;
  }
  absl::StatusOr<Ref<Staging>> staging = MakeBlock(source, size);
  // The system may refuse to pin what it can still page.
  if (absl::IsResourceExhausted(staging.status()) &&
      source == Source::kShared) {
    staging = MakeBlock(Source::kPageable, size);
  }
  SLUICE_RETURN_IF_ERROR(staging.status());
  return Grant{*std::move(staging)};
}

absl::StatusOr<Ref<Staging>> StagingPool::AcquireNow(size_t size) {
  SLUICE_ASSIGN_OR_RETURN(Grant grant, Acquire(size));
  if (grant.staging) return std::move(grant.staging);
  return MakeBlock(Source::kPageable, size);
}

absl::StatusOr<StagingPool::Grant> StagingPool::AcquireChunk(size_t size) {
  Source source = Source::kShared;
  if (std::lock_guard lock(mutex_); !TakeShared(size)) {
    if (reserved_chunks_ == kReservedChunks) {
      return Grant{.retry_after = NextReturn()};
    }
    ++reserved_chunks_;
    source = Source::kReserved;
    size = chunk_size_;
  }
  SLUICE_ASSIGN_OR_RETURN(Ref<Staging> staging, MakeBlock(source, size));
  staging->MarkReturning();
  return Grant{std::move(staging)};
}

absl::StatusOr<Ref<Staging>> StagingPool::MakeBlock(Source source,
                                                    size_t size) {
  const bool pinned = source != Source::kPageable;
  const absl::StatusOr<void*> data =
      (pinned ? *pinned_ : backend_.heap()).Allocate(size);
  if (!data.ok()) {
    if (pinned) Uncount(source, size, /*was_returning=*/false);
    return InContext(data.status(), "cannot allocate ", size, " bytes of ",
                     pinned ? "pinned" : "pageable", " staging memory");
  }
  if (pinned) {
    std::lock_guard lock(mutex_);
    ++allocations_;
    peak_bytes_ =
        std::max(peak_bytes_, shared_bytes_ + reserved_chunks_ * chunk_size_);
  }
  if (Tracing() && pinned) TraceStaging(backend_);
  if (MemoryObserver* observer = backend_.observer()) {
    observer->NameMemory(*data, size, "a staging block");
  }
  return MakeRef<Block>(*this, source, *data, size);
}

void StagingPool::Uncount(Source source, size_t size, bool was_returning) {
  Ref<AsyncValue> returned;
  {
    std::lock_guard lock(mutex_);
    if (source == Source::kReserved) {
      --reserved_chunks_;
    } else {
      shared_bytes_ -= RoundUpToClass(size);
      if (was_returning) returning_bytes_ -= RoundUpToClass(size);
    }
    returned = std::move(next_return_);
  }
  if (Tracing()) TraceStaging(backend_);
  if (returned) returned->Resolve();
}

MemoryStats StagingPool::stats() const {
  const size_t cached = pinned_->cached_bytes();
  std::lock_guard lock(mutex_);
  return {.bytes_in_use = shared_bytes_ + reserved_chunks_ * chunk_size_,
          .peak_bytes_in_use = peak_bytes_,
          .bytes_cached = cached,
          .bytes_limit = limit_,
          .allocations = allocations_};
}

}  // namespace sluice::internal
