// Matrix products, sorts, reductions, scans and routines on a GPU.

#include <cstdint>
#include <memory>
#include <utility>

#include "sluice/gpu/gpu_device.h"
#include "sluice/gpu/gpu_stream.h"

namespace sluice::gpu {
namespace {

using internal::GemmConfig;
using internal::StreamOperation;
using Prepared = absl::StatusOr<std::unique_ptr<StreamOperation>>;

class LibraryCall final : public StreamOperation {
 public:
  LibraryCall(GpuStream& stream, std::unique_ptr<LibraryOperation> operation)
      : stream_(stream), operation_(std::move(operation)) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    if (&stream != &stream_) {
      return absl::InternalError("a library's operation cannot be in a graph");
    }
    SLUICE_ASSIGN_OR_RETURN(const GpuStream::Entry entry, stream_.Enter());
    return stream_.context().With(
        [&] { return operation_->Enqueue(stream_.handle(), operands); });
  }

 private:
  GpuStream& stream_;
  const std::unique_ptr<LibraryOperation> operation_;
};

// `prepare` is given the libraries, and may enqueue a warm-up.
template <typename Prepare>
Prepared PrepareCall(GpuStream& stream, Prepare prepare) {
  SLUICE_ASSIGN_OR_RETURN(const GpuStream::Entry entry, stream.Enter());
  SLUICE_ASSIGN_OR_RETURN(std::unique_ptr<LibraryOperation> operation,
                          stream.context().With([&] {
                            return prepare(stream.gpu_device().libraries());
                          }));
  return std::make_unique<LibraryCall>(stream, std::move(operation));
}

// A batch that is too large for the library, as several products.
class ProductInParts final : public StreamOperation {
 public:
  // A multiple of 256, so that every part is as aligned as the first.
  static constexpr int64_t kPart = Libraries::kMaxBatch / 256 * 256;

  ProductInParts(const GemmConfig& config,
                 std::unique_ptr<StreamOperation> whole,
                 std::unique_ptr<StreamOperation> last)
      : config_(config), whole_(std::move(whole)), last_(std::move(last)) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    const GemmConfig& g = config_;
    for (int64_t first = 0; first < g.batch; first += kPart) {
      const auto at = [&](int operand, int64_t stride, ElementType type) {
        return static_cast<char*>(operands[operand]) +
               first * stride * HostByteWidth(type);
      };
      const StreamOperation& part = first + kPart < g.batch ? *whole_ : *last_;
      SLUICE_RETURN_IF_ERROR(part.Enqueue(
          stream, {at(0, g.stride_a(), g.type), at(1, g.stride_b(), g.type),
                   at(2, g.stride_c(), g.result_type()), operands[3]}));
    }
    return absl::OkStatus();
  }

 private:
  const GemmConfig config_;
  const std::unique_ptr<StreamOperation> whole_;
  const std::unique_ptr<StreamOperation> last_;
};

Prepared PrepareProduct(GpuStream& stream, const GemmConfig& config,
                        int alignment) {
  const auto prepare = [&](int64_t batch) {
    GemmConfig part = config;
    part.batch = batch;
    return PrepareCall(stream, [&](Libraries& libraries) {
      return libraries.PrepareGemm(part, alignment, stream.handle());
    });
  };
  if (config.batch <= Libraries::kMaxBatch) return prepare(config.batch);
  constexpr int64_t kPart = ProductInParts::kPart;
  SLUICE_ASSIGN_OR_RETURN(auto whole, prepare(kPart));
  SLUICE_ASSIGN_OR_RETURN(auto last, prepare((config.batch - 1) % kPart + 1));
  return std::make_unique<ProductInParts>(config, std::move(whole),
                                          std::move(last));
}

}  // namespace

Prepared GpuStream::PrepareGemm(const GemmConfig& config, int alignment) {
  return gpu_device().Prepare([this, config, alignment] {
    return PrepareProduct(*this, config, alignment);
  });
}

Prepared GpuStream::PrepareArrayOp(const internal::ArrayOpConfig& config) {
  return gpu_device().Prepare([this, config] {
    return PrepareCall(*this, [&](Libraries& libraries) {
      return libraries.PrepareArrayOp(config, handle_);
    });
  });
}

Prepared GpuStream::PrepareRoutine(const internal::RoutineConfig& config) {
  return gpu_device().Prepare([this, config] {
    return PrepareCall(*this, [&](Libraries& libraries) {
      return libraries.PrepareRoutine(config, handle_);
    });
  });
}

}  // namespace sluice::gpu
