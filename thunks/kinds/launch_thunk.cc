// Launches a kernel that the program carries.

#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/runtime/ops/launch_config.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/kinds/launch_arguments.h"
#include "sluice/thunks/kinds/operation_thunk.h"

namespace sluice::internal {
namespace {

class LaunchThunk final : public OperationThunk {
 public:
  using OperationThunk::OperationThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& thunk_proto, ThunkReader& reader) {
    const LaunchThunkProto& proto = thunk_proto.launch();
    auto thunk = std::make_unique<LaunchThunk>(std::move(info));
    LaunchConfig& config = thunk->config_;
    SLUICE_ASSIGN_OR_RETURN(config.module, reader.FindModule(proto.module()));
    config.function = proto.function();
    if (config.function.empty() ||
        config.function.find('\0') != std::string::npos) {
      return InvalidArgument("the function's name is empty or holds a NUL");
    }
    SLUICE_RETURN_IF_ERROR(ReadLaunchSizes(proto, config));
    if (proto.arguments_size() > int{LaunchConfig::kMaxParameters}) {
      return InvalidArgument("it has ", proto.arguments_size(),
                             " arguments, and may have ",
                             LaunchConfig::kMaxParameters);
    }
    for (int i = 0; i < proto.arguments_size(); ++i) {
      SLUICE_RETURN_IF_ERROR(InContext(
          thunk->ReadArgument(proto.arguments(i), reader), "argument ", i));
    }
    thunk->grid_rank_ = proto.grid_size();
    thunk->block_rank_ = proto.block_size();
    thunk->in_place_ = proto.in_place();
    if (proto.has_work()) {
      reader.RequireFormatVersion(2);
      SLUICE_RETURN_IF_ERROR(thunk->ReadWork(proto.work()));
    }
    SLUICE_RETURN_IF_ERROR(thunk->CheckOverlaps());
    return thunk;
  }

  ThunkEffects effects() const override {
    ThunkEffects effects = {.only_enqueues = true, .in_place = in_place_};
    for (const auto& [slice, kind] : operands_) {
      if (kind != Kind::kOutput) effects.reads.push_back(&slice);
      if (kind != Kind::kInput) effects.writes.push_back(&slice);
    }
    return effects;
  }

  absl::Status Initialize(const LoadContext& context, Stream& stream) override {
    auto operation = stream.PrepareLaunch(config_);
    SLUICE_RETURN_IF_ERROR(InContext(operation.status(), "function '",
                                     config_.function, "' of module '",
                                     config_.module->name, "'"));
    std::vector<const ShapedSlice*> slices;
    slices.reserve(operands_.size());
    for (const Operand& operand : operands_) slices.push_back(&operand.slice);
    Bind(*std::move(operation), slices);
    return absl::OkStatus();
  }

  double Cost() const override {
    return config_.cost > 0 ? config_.cost : std::numeric_limits<float>::max();
  }

  Work Workload() const override {
    if (work_) return *work_;
    if (config_.cost == 0) return Thunk::Workload();
    return {.bytes = Thunk::Workload().bytes, .operations = config_.cost};
  }

 private:
  using Kind = LaunchParameter::Kind;

  struct Operand {
    ShapedSlice slice;
    Kind kind;
  };

  absl::Status ReadArgument(const LaunchArgumentProto& proto,
                            const ThunkReader& reader) {
    if (proto.has_scalar()) {
      SLUICE_ASSIGN_OR_RETURN(config_.parameters.emplace_back(),
                              ReadLaunchScalar(proto.scalar()));
      scalars_.push_back(proto.scalar().value().has_real()
                             ? Scalar(proto.scalar().value().real())
                             : Scalar(proto.scalar().value().integer()));
      return absl::OkStatus();
    }
    if (proto.argument_case() == LaunchArgumentProto::ARGUMENT_NOT_SET) {
      return InvalidArgument("it is neither a slice nor a scalar");
    }
    const auto [kind, source] =
        proto.has_input()    ? std::pair(Kind::kInput, &proto.input())
        : proto.has_output() ? std::pair(Kind::kOutput, &proto.output())
                             : std::pair(Kind::kUpdate, &proto.update());
    SLUICE_ASSIGN_OR_RETURN(ShapedSlice slice, reader.ReadSlice(*source));
    SLUICE_RETURN_IF_ERROR(ExpectOnDevice(slice));
    config_.parameters.push_back({.kind = kind,
                                  .type = slice.shape.element_type(),
                                  .size = slice.size()});
    operands_.push_back({std::move(slice), kind});
    return absl::OkStatus();
  }

  absl::Status ReadWork(const LaunchWorkProto& proto) {
    for (const double count :
         {proto.bytes(), proto.operations(), proto.scalar_operations()}) {
      if (!std::isfinite(count) || count < 0) {
        return InvalidArgument(
            "its work must be finite and not negative, but has ", count);
      }
    }
    work_ = {.bytes = proto.bytes(),
             .operations = proto.operations(),
             .scalar_operations = proto.scalar_operations()};
    return absl::OkStatus();
  }

  // The verifier refuses writes that overlap each other.
  absl::Status CheckOverlaps() const {
    for (const auto& [output, output_kind] : operands_) {
      if (output_kind == Kind::kInput) continue;
      for (const auto& [input, input_kind] : operands_) {
        if (input_kind != Kind::kInput || !output.Overlaps(input)) continue;
        if (in_place_ && output.HasSameBytes(input)) continue;
        return InvalidArgument("the output ", output, " overlaps the input ",
                               input,
                               in_place_ ? ", and they must be equal or apart"
                                         : ", and the launch is not in_place");
      }
    }
    return absl::OkStatus();
  }

  std::string Summary() const override {
    return absl::StrCat("launch ", config_.module->name, ".", config_.function);
  }

  void FillProto(ThunkProto& thunk_proto) const override {
    LaunchThunkProto& proto = *thunk_proto.mutable_launch();
    proto.set_module(config_.module->name);
    proto.set_function(config_.function);
    auto operand = operands_.begin();
    auto scalar = scalars_.begin();
    for (const LaunchParameter& parameter : config_.parameters) {
      LaunchArgumentProto& argument = *proto.add_arguments();
      if (parameter.kind == Kind::kScalar) {
        argument.mutable_scalar()->set_type(ElementTypeName(parameter.type));
        *argument.mutable_scalar()->mutable_value() =
            internal::ToProto(*scalar++);
        continue;
      }
      *(parameter.kind == Kind::kInput    ? argument.mutable_input()
        : parameter.kind == Kind::kOutput ? argument.mutable_output()
                                          : argument.mutable_update()) =
          internal::ToProto(operand++->slice);
    }
    proto.mutable_grid()->Assign(config_.grid.begin(),
                                 config_.grid.begin() + grid_rank_);
    proto.mutable_block()->Assign(config_.block.begin(),
                                  config_.block.begin() + block_rank_);
    proto.set_shared_bytes(config_.shared_bytes);
    proto.set_in_place(in_place_);
    proto.set_cost(config_.cost);
    if (!work_) return;
    proto.mutable_work()->set_bytes(work_->bytes);
    proto.mutable_work()->set_operations(work_->operations);
    proto.mutable_work()->set_scalar_operations(work_->scalar_operations);
  }

  LaunchConfig config_;
  std::vector<Operand> operands_;
  std::optional<Work> work_;
  // These three keep what was written, for saving it again.
  std::vector<Scalar> scalars_;
  int grid_rank_ = 0;
  int block_rank_ = 0;
  bool in_place_ = false;
};

SLUICE_REGISTER_THUNK(kLaunch, LaunchThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
