// Launches a built-in or registered kernel.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/kinds/operation_thunk.h"

namespace sluice::internal {
namespace {

// The built-in kernels. What a registered one allows is known only at load.
constexpr std::array<std::string_view, 6> kInPlace = {
    "add", "subtract", "multiply", "scale", "exp", "tanh"};

class KernelThunk final : public OperationThunk {
 public:
  using OperationThunk::OperationThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& thunk_proto, ThunkReader& reader) {
    const KernelThunkProto& proto = thunk_proto.kernel();
    auto thunk = std::make_unique<KernelThunk>(std::move(info));
    thunk->kernel_name_ = proto.name();
    SLUICE_ASSIGN_OR_RETURN(thunk->inputs_, reader.ReadSlices(proto.inputs()));
    SLUICE_ASSIGN_OR_RETURN(thunk->outputs_,
                            reader.ReadSlices(proto.outputs()));
    for (const ScalarProto& scalar : proto.scalars()) {
      thunk->scalars_.push_back(scalar.has_real() ? Scalar(scalar.real())
                                                  : Scalar(scalar.integer()));
    }
    for (const auto* slices : {&thunk->inputs_, &thunk->outputs_}) {
      for (const ShapedSlice& slice : *slices) {
        SLUICE_RETURN_IF_ERROR(ExpectOnDevice(slice));
      }
    }
    return thunk;
  }

  ThunkEffects effects() const override {
    return {.reads = PointersTo(inputs_),
            .writes = PointersTo(outputs_),
            .only_enqueues = true,
            .in_place = std::ranges::count(kInPlace, kernel_name_) > 0,
            .partial_writes = kernel_name_ == "write_window"};
  }

  absl::Status Initialize(const LoadContext& context, Stream& stream) override {
    const KernelCall call = {ShapesOf(inputs_), ShapesOf(outputs_), scalars_};
    SLUICE_ASSIGN_OR_RETURN(const Kernel kernel,
                            context.registry.MakeKernel(kernel_name_, call));
    SLUICE_RETURN_IF_ERROR(CheckAliasing(kernel.allows_in_place));
    cost_ = kernel.cost_per_index > 0 ? kernel.cost_per_index * kernel.count
                                      : std::numeric_limits<float>::max();
    auto operation = stream.PrepareKernel(kernel, call);
    SLUICE_RETURN_IF_ERROR(
        InContext(operation.status(), "kernel '", kernel_name_, "'"));
    std::vector<const ShapedSlice*> operands = PointersTo(inputs_);
    for (const ShapedSlice& output : outputs_) operands.push_back(&output);
    Bind(*std::move(operation), operands);
    return absl::OkStatus();
  }

  double Cost() const override { return cost_; }

  Work Workload() const override {
    Work work = Thunk::Workload();
    if (!effects().in_place || outputs_.empty()) return work;
    const bool is_costly = kernel_name_ == "exp" || kernel_name_ == "tanh";
    return {.bytes = work.bytes,
            .operations =
                (is_costly ? 12.0 : 2.0) * outputs_[0].shape.element_count()};
  }

 private:
  absl::Status CheckAliasing(bool allows_in_place) const {
    for (const ShapedSlice& output : outputs_) {
      for (const ShapedSlice& input : inputs_) {
        if (!output.Overlaps(input)) continue;
        if (allows_in_place && output.HasSameBytes(input)) continue;
        return InvalidArgument("the output ", output, " overlaps the input ",
                               input, ", and kernel '", kernel_name_,
                               allows_in_place ? "' needs them equal or apart"
                                               : "' does not work in place");
      }
    }
    return absl::OkStatus();
  }

  std::string Summary() const override { return "kernel " + kernel_name_; }

  void FillProto(ThunkProto& thunk_proto) const override {
    KernelThunkProto& proto = *thunk_proto.mutable_kernel();
    proto.set_name(kernel_name_);
    AppendProtos(inputs_, *proto.mutable_inputs());
    AppendProtos(outputs_, *proto.mutable_outputs());
    for (const Scalar& scalar : scalars_)
      *proto.add_scalars() = internal::ToProto(scalar);
  }

  std::string kernel_name_;
  std::vector<ShapedSlice> inputs_;
  std::vector<ShapedSlice> outputs_;
  std::vector<Scalar> scalars_;
  double cost_ = 0;
};

SLUICE_REGISTER_THUNK(kKernel, KernelThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
