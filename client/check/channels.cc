#include "sluice/client/check/channels.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/client/check/values.h"
#include "sluice/runtime/chunk.h"
#include "sluice/runtime/host_callback.h"

namespace sluice::check {
namespace {

// A dynamic array's bytes are those of this shape, and then its sizes.
Shape AtBounds(const Shape& shape) {
  return Shape(shape.element_type(), shape.dimensions())
      .WithLayout(shape.layout());
}

size_t SizesOffset(const Shape& shape) {
  return shape.byte_size() - shape.rank() * sizeof(int32_t);
}

absl::Status Record(const std::string& name, const Shape& shape,
                    const Chunk& bytes, std::vector<Output>& sent) {
  const Shape bounds = AtBounds(shape);
  const Shape row_major(shape.element_type(), shape.dimensions());
  SLUICE_ASSIGN_OR_RETURN(Chunk array,
                          Chunk::CopyOf(bytes.data(), bounds.byte_size()));
  SLUICE_ASSIGN_OR_RETURN(array, HostMemoryManager::Default()->ToHostLayout(
                                     array, bounds, row_major));
  SLUICE_ASSIGN_OR_RETURN(
      Literal value, Literal::FromBytes(row_major, array.data(), array.size()));
  sent.push_back({name, std::move(value)});
  if (!shape.is_dynamic()) return absl::OkStatus();

  const size_t offset = SizesOffset(shape);
  SLUICE_ASSIGN_OR_RETURN(
      Literal sizes,
      Literal::FromBytes(S32({shape.rank()}),
                         static_cast<const char*>(bytes.data()) + offset,
                         bytes.size() - offset));
  sent.push_back({"the shape of " + name, std::move(sizes)});
  return absl::OkStatus();
}

absl::Status Fill(const Shape& shape, uint64_t seed,
                  CopyToDeviceStream& stream) {
  SLUICE_ASSIGN_OR_RETURN(const Literal value, GenerateValues(shape, seed));
  SLUICE_ASSIGN_OR_RETURN(
      Chunk bytes, Chunk::CopyOf(value.bytes().data(), value.bytes().size()));
  SLUICE_ASSIGN_OR_RETURN(bytes, HostMemoryManager::Default()->ToDeviceLayout(
                                     bytes, value.shape(), AtBounds(shape)));
  SLUICE_RETURN_IF_ERROR(stream.AddChunk(bytes));
  if (!shape.is_dynamic()) return absl::OkStatus();

  std::string tail(SizesOffset(shape) - bytes.size(), '\0');
  for (const int64_t bound : shape.dimensions()) {
    const auto size = static_cast<int32_t>(bound);
    tail.append(reinterpret_cast<const char*>(&size), sizeof(size));
  }
  SLUICE_ASSIGN_OR_RETURN(bytes, Chunk::CopyOf(tail.data(), tail.size()));
  return stream.AddChunk(bytes);
}

}  // namespace

// A run calls its callbacks one at a time, so they need no lock.
ExecuteOptions ServeChannels(const Survey& survey, const Callbacks& given,
                             std::vector<Output>& sent) {
  std::map<int64_t, std::shared_ptr<SendCallback>> sends;
  for (const int64_t channel : survey.send_channels) sends[channel] = nullptr;
  for (const auto& send : given.sends) sends[send->channel_id] = send;
  ExecuteOptions options;
  for (const auto& [channel, send] : sends) {
    options.send_callbacks.push_back(
        {channel,
         [&sent, own = send, count = 0](const TransferMetadata& transfer,
                                        const Chunk& bytes) mutable {
           SLUICE_RETURN_IF_ERROR(
               Record(absl::StrCat("send ", ++count, " on channel ",
                                   transfer.channel_id),
                      transfer.device_shape, bytes, sent));
           return own ? own->callback(transfer, bytes) : absl::OkStatus();
         }});
  }
  std::set<int64_t> unserved = survey.recv_channels;
  for (const auto& own : given.receives) {
    unserved.erase(own->channel_id);
    options.recv_callbacks.push_back(
        {own->channel_id, [own](const TransferMetadata& transfer,
                                std::unique_ptr<CopyToDeviceStream> stream) {
           return own->callback(transfer, std::move(stream));
         }});
  }
  for (const int64_t channel : unserved) {
    // These seeds are far from those of parameters and of other channels.
    options.recv_callbacks.push_back(
        {channel, [seed = ~static_cast<uint64_t>(channel) << 32](
                      const TransferMetadata& transfer,
                      std::unique_ptr<CopyToDeviceStream> stream) mutable {
           return Fill(transfer.device_shape, seed++, *stream);
         }});
  }
  return options;
}

}  // namespace sluice::check
