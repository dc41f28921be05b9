// A matrix product, or a batch of them.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/runtime/ops/gemm_config.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/kinds/operation_thunk.h"

namespace sluice::internal {
namespace {

constexpr int64_t kMaxExtent = INT32_MAX;

absl::Span<const int64_t> BatchOf(const ShapedSlice& matrices) {
  return matrices.shape.dimensions().first(matrices.shape.rank() - 2);
}

int64_t Side(const ShapedSlice& matrices, bool second) {
  return matrices.shape.dimensions().last(2)[second];
}

class GemmThunk final : public OperationThunk {
 public:
  using OperationThunk::OperationThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& thunk_proto, ThunkReader& reader) {
    const GemmThunkProto& proto = thunk_proto.gemm();
    auto thunk = std::make_unique<GemmThunk>(std::move(info));
    SLUICE_ASSIGN_OR_RETURN(thunk->a_, reader.ReadSlice(proto.a()));
    SLUICE_ASSIGN_OR_RETURN(thunk->b_, reader.ReadSlice(proto.b()));
    SLUICE_ASSIGN_OR_RETURN(thunk->c_, reader.ReadSlice(proto.c()));
    if (proto.has_bias()) {
      SLUICE_ASSIGN_OR_RETURN(thunk->bias_, reader.ReadSlice(proto.bias()));
    }
    if (!GemmThunkProto::Precision_IsValid(proto.precision())) {
      return InvalidArgument("there is no precision numbered ",
                             static_cast<int>(proto.precision()));
    }
    thunk->config_ = {
        .transpose_a = proto.transpose_a(),
        .transpose_b = proto.transpose_b(),
        .alpha = proto.has_alpha() ? proto.alpha() : 1,
        .beta = proto.beta(),
        .has_bias = proto.has_bias(),
        .precision = static_cast<GemmConfig::Precision>(proto.precision())};
    SLUICE_RETURN_IF_ERROR(thunk->FitShapes());
    SLUICE_RETURN_IF_ERROR(thunk->FitTypes());
    SLUICE_RETURN_IF_ERROR(thunk->CheckBias());
    return thunk;
  }

  ThunkEffects effects() const override {
    ThunkEffects effects = {.reads = {&a_, &b_},
                            .writes = {&c_},
                            .only_enqueues = true,
                            .calls_library = true};
    if (config_.beta != 0) effects.reads.push_back(&c_);
    if (bias_) effects.reads.push_back(&*bias_);
    return effects;
  }

  absl::Status Initialize(const LoadContext& context, Stream& stream) override {
    if (c_.size() == 0) return absl::OkStatus();
    GemmConfig g = config_;
    // Matrices that lie one below another and share a right factor are one.
    if (g.broadcast_b && !g.transpose_a && g.batch * g.m <= kMaxExtent) {
      g.m *= std::exchange(g.batch, 1);
    }
    const int alignment =
        1 << std::countr_zero(RawBuffer::kMinimumAlignment | a_.offset |
                              b_.offset | c_.offset |
                              (bias_ ? bias_->offset : 0));
    SLUICE_ASSIGN_OR_RETURN(auto operation, stream.PrepareGemm(g, alignment));
    Bind(std::move(operation), {&a_, &b_, &c_, bias_ ? &*bias_ : nullptr});
    return absl::OkStatus();
  }

  // A tuned product does about four times as much per cycle as a simple loop.
  double Cost() const override {
    return Thunk::Cost() + 0.25 * c_.shape.element_count() * config_.k;
  }

  Work Workload() const override {
    return {.bytes = Thunk::Workload().bytes, .product = config_};
  }

 private:
  absl::Status FitShapes() {
    GemmConfig& g = config_;
    for (const ShapedSlice* slice : {&a_, &b_, &c_}) {
      SLUICE_RETURN_IF_ERROR(ExpectOnDevice(*slice));
      const Shape& shape = slice->shape;
      if (shape.rank() < 2 || !shape.is_row_major() || shape.is_dynamic() ||
          std::ranges::max(shape.dimensions()) > kMaxExtent) {
        return InvalidArgument(
            "the operands must be row-major matrices, or batches of them, with "
            "static sides below 2^31, but they are ",
            a_, ", ", b_, " and ", c_);
      }
    }
    g.m = Side(a_, g.transpose_a);
    g.k = Side(a_, !g.transpose_a);
    g.n = Side(b_, !g.transpose_b);
    g.broadcast_a = BatchOf(a_).empty();
    g.broadcast_b = BatchOf(b_).empty();
    const auto batch = BatchOf(g.broadcast_a ? b_ : a_);
    if (Side(b_, g.transpose_b) != g.k || Side(c_, false) != g.m ||
        Side(c_, true) != g.n || BatchOf(c_) != batch ||
        (!g.broadcast_b && BatchOf(b_) != batch)) {
      return InvalidArgument("cannot multiply ", a_,
                             g.transpose_a ? " transposed" : "", " by ", b_,
                             g.transpose_b ? " transposed" : "", " into ", c_);
    }
    g.batch = c_.shape.element_count() / std::max<int64_t>(g.m * g.n, 1);
    if (g.batch > kMaxExtent) {
      return InvalidArgument(c_, " is a batch of 2^31 matrices or more");
    }
    if (c_.Overlaps(a_) || c_.Overlaps(b_)) {
      return InvalidArgument("the product ", c_,
                             " overlaps one of its factors");
    }
    return absl::OkStatus();
  }

  absl::Status FitTypes() {
    using enum ElementType;
    const ElementType type = config_.type = a_.shape.element_type();
    const bool half = type == kF16 || type == kBF16;
    config_.widens = half && c_.shape.element_type() == kF32;
    if ((half || type == kF32 || type == kF64) &&
        b_.shape.element_type() == type &&
        c_.shape.element_type() == config_.result_type()) {
      return absl::OkStatus();
    }
    return InvalidArgument(
        "the operands must be all f16, bf16, f32 or f64, except that f16 or "
        "bf16 factors may give f32, but they are ",
        a_, ", ", b_, " and ", c_);
  }

  absl::Status CheckBias() const {
    if (!bias_) return absl::OkStatus();
    SLUICE_RETURN_IF_ERROR(ExpectOnDevice(*bias_));
    const Shape row(config_.result_type(), {config_.n});
    if (bias_->shape != row) {
      return InvalidArgument("the bias of ", c_, " must be ", row, ", not ",
                             *bias_);
    }
    if (!c_.Overlaps(*bias_)) return absl::OkStatus();
    return InvalidArgument("the product ", c_, " overlaps its bias");
  }

  std::string Summary() const override { return "matrix product"; }

  void FillProto(ThunkProto& thunk_proto) const override {
    GemmThunkProto& proto = *thunk_proto.mutable_gemm();
    *proto.mutable_a() = internal::ToProto(a_);
    *proto.mutable_b() = internal::ToProto(b_);
    *proto.mutable_c() = internal::ToProto(c_);
    if (bias_) *proto.mutable_bias() = internal::ToProto(*bias_);
    proto.set_transpose_a(config_.transpose_a);
    proto.set_transpose_b(config_.transpose_b);
    if (config_.alpha != 1) proto.set_alpha(config_.alpha);
    proto.set_beta(config_.beta);
    proto.set_precision(
        static_cast<GemmThunkProto::Precision>(config_.precision));
  }

  ShapedSlice a_;
  ShapedSlice b_;
  ShapedSlice c_;
  std::optional<ShapedSlice> bias_;
  GemmConfig config_;
};

SLUICE_REGISTER_THUNK(kGemm, GemmThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
