// The builder's modules, and launches of their kernels.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "sluice/thunks/builder/builder_state.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/program_builder.h"

namespace sluice {
namespace {

std::string ModuleName(int id) { return absl::StrCat("module", id); }

}  // namespace

Module ProgramBuilder::AddModule(const KernelCode& code) {
  if (!code.cubin.empty() + !code.ptx.empty() + !code.cuda_source.empty() > 1) {
    state_->Fail(internal::InvalidArgument(
        "a module has one GPU form: a cubin, PTX or CUDA source"));
  }
  if (!code.cpp_source.empty() && !code.library.empty()) {
    state_->Fail(internal::InvalidArgument(
        "a module has one host form: C++ source or a library"));
  }
  Module module;
  module.builder_ = state_->id;
  module.id_ = state_->program.modules_size();
  *state_->program.add_modules() = internal::ToProto(
      internal::KernelModule{.name = ModuleName(module.id_), .code = code});
  return module;
}

void ProgramBuilder::Launch(const Module& module, std::string_view function,
                            absl::Span<const LaunchArgument> arguments,
                            const LaunchOptions& options) {
  if (module.builder_ != state_->id) {
    state_->Fail(
        internal::InvalidArgument("a module is not from this builder"));
  }
  LaunchThunkProto& proto = *state_->AddThunk().mutable_launch();
  proto.set_module(ModuleName(module.id_));
  proto.set_function(function);
  for (const LaunchArgument& argument : arguments) {
    LaunchArgumentProto& added = *proto.add_arguments();
    if (!argument.reads_ && !argument.writes_) {
      added.mutable_scalar()->set_type(ElementTypeName(argument.type_));
      *added.mutable_scalar()->mutable_value() =
          internal::ToProto(argument.number_);
      continue;
    }
    *(!argument.writes_ ? added.mutable_input()
      : argument.reads_ ? added.mutable_update()
                        : added.mutable_output()) =
        state_->SliceOf(argument.value_);
  }
  proto.mutable_grid()->Assign(options.grid.begin(), options.grid.end());
  proto.mutable_block()->Assign(options.block.begin(), options.block.end());
  proto.set_shared_bytes(options.shared_bytes);
  proto.set_in_place(options.in_place);
  proto.set_cost(options.cost);
  if (const auto& work = options.work) {
    proto.mutable_work()->set_bytes(work->bytes);
    proto.mutable_work()->set_operations(work->operations);
    proto.mutable_work()->set_scalar_operations(work->scalar_operations);
  }
}

}  // namespace sluice
