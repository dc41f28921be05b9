#include "sluice/runtime/host_callback.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/buffers/buffer_format.h"

namespace sluice {
namespace {

using internal::CatchExceptions;
using internal::InvalidArgument;

constinit thread_local int callback_depth = 0;

class DefaultMemoryManager final : public HostMemoryManager {
 public:
  absl::StatusOr<Chunk> ToHostLayout(Chunk bytes, const Shape& device_shape,
                                     const Shape& host_shape) override {
    SLUICE_RETURN_IF_ERROR(
        Check(bytes, device_shape.byte_size(), device_shape, host_shape));
    if (IsSameFormat(device_shape, host_shape)) return bytes;
    SLUICE_ASSIGN_OR_RETURN(Chunk array,
                            Chunk::Allocate(host_shape.host_byte_size()));
    SLUICE_RETURN_IF_ERROR(internal::DecodeBuffer(
        nullptr, device_shape, bytes.data(), host_shape, array.data()));
    return array;
  }

  absl::StatusOr<Chunk> ToDeviceLayout(Chunk array, const Shape& host_shape,
                                       const Shape& device_shape) override {
    SLUICE_RETURN_IF_ERROR(
        Check(array, host_shape.host_byte_size(), device_shape, host_shape));
    if (IsSameFormat(device_shape, host_shape)) return array;
    SLUICE_ASSIGN_OR_RETURN(Chunk bytes,
                            Chunk::Allocate(device_shape.byte_size()));
    SLUICE_RETURN_IF_ERROR(internal::EncodeBuffer(
        nullptr, device_shape, array.data(), host_shape.HostByteStrides(),
        device_shape.dimensions(), bytes.data()));
    return bytes;
  }

 private:
  static bool IsSameFormat(const Shape& device, const Shape& host) {
    return internal::IsBufferFormat(device, host.HostByteStrides());
  }

  static absl::Status Check(const Chunk& chunk, size_t size,
                            const Shape& device, const Shape& host) {
    SLUICE_RETURN_IF_ERROR(device.Validate());
    SLUICE_RETURN_IF_ERROR(host.Validate());
    if (device.element_type() != host.element_type() ||
        device.dimensions() != host.dimensions() || device.is_dynamic()) {
      return InvalidArgument("the callback has shape ", host,
                             ", but the program has ", device);
    }
    if (chunk.size() == size) return absl::OkStatus();
    return InvalidArgument(device, " needs ", size, " bytes, not ",
                           chunk.size());
  }
};

absl::Status CheckIndex(const char* kind, int index, size_t count) {
  if (index >= 0 && static_cast<size_t>(index) < count) return absl::OkStatus();
  return InvalidArgument("the host callback has no ", kind, " ", index,
                         "; it has ", count);
}

// Checks the callback, and leaves it with the manager and shapes to use.
absl::Status Normalize(HostCallback& callback) {
  if (!callback.function) return InvalidArgument("it has no function");
  if (callback.operands.empty() && callback.results.empty()) {
    return InvalidArgument(
        "it has no channel that could trigger it; send it a token");
  }
  if (callback.row_major) {
    callback.memory_manager = HostMemoryManager::Default();
  } else if (!callback.memory_manager) {
    return InvalidArgument("it is not row-major, and has no memory manager");
  }
  for (auto* channels : {&callback.operands, &callback.results}) {
    for (auto& [id, shape] : *channels) {
      if (id < 0) return InvalidArgument("channel id ", id, " is negative");
      SLUICE_RETURN_IF_ERROR(shape.Validate());
      if (callback.row_major)
        shape = internal::MakeDefaultCpuBufferShape(shape);
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::shared_ptr<HostMemoryManager> HostMemoryManager::Default() {
  return std::make_shared<DefaultMemoryManager>();
}

HostCallbackContext::HostCallbackContext(HostCallback callback)
    : callback_(std::move(callback)),
      results_(callback_.results.size()),
      operands_(callback_.operands.size()),
      receives_(callback_.results.size()) {}

absl::Status HostCallbackContext::OnSend(int operand,
                                         const TransferMetadata& metadata,
                                         Chunk bytes) {
  SLUICE_RETURN_IF_ERROR(
      CheckIndex("operand", operand, callback_.operands.size()));
  const HostCallback::Channel& channel = callback_.operands[operand];
  SLUICE_ASSIGN_OR_RETURN(
      Chunk array, callback_.memory_manager->ToHostLayout(
                       std::move(bytes), metadata.device_shape, channel.shape));
  std::vector<std::optional<Chunk>> round(callback_.operands.size());
  {
    std::lock_guard lock(mutex_);
    if (operands_[operand].has_value()) {
      return internal::FailedPrecondition(
          "channel ", channel.channel_id,
          " was sent twice before the host callback's other operands");
    }
    operands_[operand] = std::move(array);
    if (!std::ranges::all_of(operands_, &std::optional<Chunk>::has_value)) {
      return absl::OkStatus();
    }
    round.swap(operands_);
  }
  return CallAndPublish(round);
}

absl::Status HostCallbackContext::Receive(
    int result, const TransferMetadata& metadata,
    std::unique_ptr<CopyToDeviceStream> stream) {
  SLUICE_RETURN_IF_ERROR(CheckIndex("result", result, results_.size()));
  if (!stream) return InvalidArgument("the stream of a receive is null");
  results_[result].Pop().OnReady(
      [manager = callback_.memory_manager,
       host_shape = callback_.results[result].shape,
       device_shape = metadata.device_shape,
       stream = std::move(stream)](const absl::StatusOr<Chunk>& array) {
        const absl::Status status = CatchExceptions("a memory manager", [&] {
          SLUICE_RETURN_IF_ERROR(array.status());
          SLUICE_ASSIGN_OR_RETURN(
              Chunk bytes,
              manager->ToDeviceLayout(*array, host_shape, device_shape));
          return stream->AddChunk(std::move(bytes));
        });
        if (!status.ok()) stream->Fail(status);
      });
  if (!callback_.operands.empty()) return absl::OkStatus();
  {
    // The first result to be wanted in a round starts that round.
    std::lock_guard lock(mutex_);
    const int64_t rounds = std::ranges::max(receives_);
    if (++receives_[result] <= rounds) return absl::OkStatus();
  }
  return CallAndPublish({});
}

absl::Status HostCallbackContext::CallAndPublish(
    const std::vector<std::optional<Chunk>>& inputs) {
  std::vector<Chunk> outputs;
  const absl::Status status = CatchExceptions("a host callback", [&] {
    std::vector<void*> pointers;
    for (const HostCallback::Channel& result : callback_.results) {
      SLUICE_ASSIGN_OR_RETURN(outputs.emplace_back(),
                              Chunk::Allocate(result.shape.host_byte_size()));
      pointers.push_back(outputs.back().data());
    }
    for (const auto& input : inputs) pointers.push_back(input->data());
    const HostCallbackScope scope;
    return callback_.function(pointers.data(),
                              pointers.data() + outputs.size());
  });
  for (size_t i = 0; i < results_.size(); ++i) {
    if (status.ok()) {
      results_[i].Push(std::move(outputs[i]));
    } else {
      results_[i].Close(status);
    }
  }
  return status;
}

absl::Status CreateHostCallbackStateAndAppendSendRecvCallbacks(
    HostCallback callback, HostCallbackStates& states) {
  SLUICE_RETURN_IF_ERROR(
      internal::InContext(Normalize(callback), "invalid host callback"));
  const auto context = std::make_shared<HostCallbackContext>(callback);
  states.contexts.push_back(context);
  for (int i = 0; const HostCallback::Channel& operand : callback.operands) {
    states.send_callbacks.push_back(
        {operand.channel_id,
         [context, index = i++](const TransferMetadata& metadata, Chunk bytes) {
           return context->OnSend(index, metadata, std::move(bytes));
         }});
  }
  for (int i = 0; const HostCallback::Channel& result : callback.results) {
    states.recv_callbacks.push_back(
        {result.channel_id,
         [context, index = i++](const TransferMetadata& metadata,
                                std::unique_ptr<CopyToDeviceStream> stream) {
           return context->Receive(index, metadata, std::move(stream));
         }});
  }
  return absl::OkStatus();
}

bool ThisThreadIsInsideHostCallback() { return callback_depth > 0; }
void EnterHostCallback() { ++callback_depth; }
void LeaveHostCallback() { callback_depth = std::max(callback_depth - 1, 0); }

}  // namespace sluice
