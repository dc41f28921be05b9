#include "sluice/runtime/chunk.h"

#include <cstddef>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/heap.h"

namespace sluice {
namespace {

absl::Status AsError(absl::Status status, const char* what) {
  return status.ok() ? absl::AbortedError(what) : std::move(status);
}

}  // namespace

Chunk::Storage::~Storage() { internal::HeapFree(data, size); }

absl::StatusOr<Chunk> Chunk::Allocate(size_t size) {
  Chunk chunk;
  if (size == 0) return chunk;
  void* data = internal::HeapAllocate(size);
  if (data == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of host memory for a chunk of ", size, " bytes"));
  }
  chunk.storage_ = internal::MakeRef<Storage>(data, size);
  return chunk;
}

absl::StatusOr<Chunk> Chunk::CopyOf(const void* data, size_t size) {
  if (data == nullptr && size > 0) {
    return internal::InvalidArgument("the data of a chunk of ", size,
                                     " bytes is null");
  }
  absl::StatusOr<Chunk> chunk = Allocate(size);
  if (chunk.ok() && size > 0) std::memcpy(chunk->data(), data, size);
  return chunk;
}

void ThreadSafeChunkQueue::Push(Chunk chunk) {
  std::unique_lock lock(mutex_);
  if (!closed_.ok()) return;
  if (pops_.empty()) {
    chunks_.push_back(std::move(chunk));
    return;
  }
  Promise<Chunk> pop = std::move(pops_.front());
  pops_.pop_front();
  lock.unlock();
  pop.Set(std::move(chunk));
}

Future<Chunk> ThreadSafeChunkQueue::Pop() {
  std::lock_guard lock(mutex_);
  if (!chunks_.empty()) {
    const Future<Chunk> oldest(std::move(chunks_.front()));
    chunks_.pop_front();
    return oldest;
  }
  if (!closed_.ok()) return Future<Chunk>(closed_);
  return pops_.emplace_back().future();
}

void ThreadSafeChunkQueue::Close(absl::Status error) {
  error = AsError(std::move(error), "the chunk queue was closed");
  std::deque<Promise<Chunk>> pops;
  {
    std::lock_guard lock(mutex_);
    closed_.Update(error);
    pops.swap(pops_);
  }
  for (Promise<Chunk>& pop : pops) pop.Set(error);
}

CopyToDeviceStream::CopyToDeviceStream(size_t total_bytes, Sink sink)
    : total_bytes_(total_bytes), sink_(std::move(sink)) {}

CopyToDeviceStream::~CopyToDeviceStream() {
  if (!sink_) return;
  if (total_bytes_ == 0) {
    End(Chunk());
  } else {
    Fail(absl::AbortedError(absl::StrCat("a receive was dropped after ",
                                         current_bytes_, " of its ",
                                         total_bytes_, " bytes")));
  }
}

absl::Status CopyToDeviceStream::AddChunk(Chunk chunk) {
  absl::Status status = Append(std::move(chunk));
  if (!status.ok()) {
    Fail(status);
  } else if (current_bytes_ == total_bytes_) {
    End(std::move(gathered_));
  }
  return status;
}

absl::Status CopyToDeviceStream::Append(Chunk chunk) {
  const size_t size = chunk.size();
  if (size > total_bytes_ - current_bytes_) {
    return internal::InvalidArgument(
        "a chunk of ", size, " bytes overflows a receive that has ",
        current_bytes_, " of its ", total_bytes_, " bytes");
  }
  if (size == 0) return absl::OkStatus();
  if (!sink_) return internal::FailedPrecondition("the receive has failed");
  if (size == total_bytes_) {
    gathered_ = std::move(chunk);
  } else {
    if (current_bytes_ == 0) {
      SLUICE_ASSIGN_OR_RETURN(gathered_, Chunk::Allocate(total_bytes_));
    }
    std::memcpy(static_cast<char*>(gathered_.data()) + current_bytes_,
                chunk.data(), size);
  }
  current_bytes_ += size;
  return absl::OkStatus();
}

void CopyToDeviceStream::Fail(absl::Status error) {
  End(AsError(std::move(error), "the receive was given up"));
}

void CopyToDeviceStream::End(absl::StatusOr<Chunk> outcome) {
  if (sink_) std::exchange(sink_, nullptr)(std::move(outcome));
}

}  // namespace sluice
