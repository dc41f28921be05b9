// Where executables come from: the compiler, or their saved form.

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/compiler/base/dump.h"
#include "sluice/compiler/compiler.h"
#include "sluice/pjrt/executable.h"
#include "sluice/pjrt/fit.h"
#include "sluice/pjrt/messages.pb.h"
#include "sluice/pjrt/slot.h"

struct PJRT_SerializedExecutable {
  std::string bytes;
};

namespace sluice::pjrt {
namespace {

using internal::InvalidArgument;

absl::StatusOr<int64_t> AssignedDevice(std::string_view serialized,
                                       int64_t if_unassigned = 0) {
  CompileOptions options;
  if (!options.ParseFromString(serialized)) {
    return InvalidArgument("the compile options are malformed");
  }
  const CompileOptions::Build& build = options.build();
  if (build.replicas() > 1 || build.partitions() > 1) {
    return absl::UnimplementedError(absl::StrCat(
        "programs that span several devices are not supported, and this has ",
        build.replicas(), " replicas of ", build.partitions(), " partitions"));
  }
  for (const auto& computation : build.assignment().computations()) {
    if (!computation.devices().empty()) return computation.devices(0);
  }
  return if_unassigned;
}

// Makes the folder that SLUICE_DUMP names. Without one, the result is empty.
absl::StatusOr<std::string> DumpFolder() {
  const char* folder = std::getenv("SLUICE_DUMP");
  if (folder == nullptr || *folder == '\0') return std::string();
  SLUICE_RETURN_IF_ERROR(
      internal::InContext(compiler::MakeDumpFolder(folder), "SLUICE_DUMP"));
  return std::string(folder);
}

absl::Status Dump(const Compilation& compilation) {
  SLUICE_ASSIGN_OR_RETURN(const std::string folder, DumpFolder());
  if (folder.empty()) return absl::OkStatus();
  const std::string name =
      absl::StrCat(compiler::FileNameFor(compilation.program.name()), ".",
                   compilation.fingerprint, ".binpb");
  return internal::InContext(
      compiler::SaveDump(folder, name, compilation.program.ToBinary()),
      "SLUICE_DUMP");
}

// A device that is unknown sets no budget; loading reports it.
absl::StatusOr<sluice::CompileOptions> OptionsFor(
    PJRT_Client& handle, const absl::StatusOr<int64_t>& device_id) {
  // A saved or dumped program may be loaded by another backend than this one.
  sluice::CompileOptions options = {
      .target = sluice::CompileOptions::Target::kAnyBackend};
  SLUICE_ASSIGN_OR_RETURN(options.dump_folder, DumpFolder());
  const auto client = handle.Get();
  if (!client.ok() || !device_id.ok()) return options;
  if (const auto device = handle.FindDevice(*device_id); device.ok()) {
    options.memory_budget =
        (*device)->device.memory_space().stats().bytes_limit;
  }
  return options;
}

absl::StatusOr<PJRT_LoadedExecutable*> Load(PJRT_Client& handle,
                                            CompiledProgram compiled,
                                            std::string plan, int64_t id) {
  SLUICE_ASSIGN_OR_RETURN(const auto client, handle.Get());
  SLUICE_ASSIGN_OR_RETURN(PJRT_Device* const device, handle.FindDevice(id));
  auto compilation = std::make_shared<const Compilation>(
      std::move(compiled), device->device.ordinal(), std::move(plan));
  SLUICE_RETURN_IF_ERROR(Dump(*compilation));
  SLUICE_ASSIGN_OR_RETURN(Ref<Executable> executable,
                          client->Load(compilation->program));
  return new PJRT_LoadedExecutable(
      {std::move(compilation), std::move(executable)}, device);
}

absl::Status Compile(PJRT_Client_Compile_Args& args) {
  const std::string_view format(args.program->format,
                                args.program->format_size);
  if (format != "mlir") {
    return absl::UnimplementedError(
        absl::StrCat("Sluice compiles StableHLO, not programs in the format '",
                     format, "'"));
  }
  const std::string_view module(args.program->code, args.program->code_size);
  const absl::StatusOr<int64_t> device =
      AssignedDevice({args.compile_options, args.compile_options_size});
  SLUICE_ASSIGN_OR_RETURN(sluice::CompileOptions options,
                          OptionsFor(*args.client, device));
  SLUICE_ASSIGN_OR_RETURN(
      options.fit,
      ReadFitRequest({args.compile_options, args.compile_options_size}));
  // The compiler's refusals go first, since they name a source line.
  SLUICE_ASSIGN_OR_RETURN(CompiledProgram compiled,
                          CompileStableHlo(module, options));
  SLUICE_RETURN_IF_ERROR(device.status());
  SLUICE_ASSIGN_OR_RETURN(std::string plan, WritePlanReport(compiled));
  SLUICE_ASSIGN_OR_RETURN(
      args.executable,
      Load(*args.client, std::move(compiled), std::move(plan), *device));
  return absl::OkStatus();
}

absl::Status Serialize(PJRT_Executable_Serialize_Args& args) {
  const Compilation& compilation = *args.executable->compilation;
  SavedExecutable saved;
  saved.set_release(Version());
  saved.set_device(compilation.device);
  saved.set_has_effects(compilation.has_effects);
  saved.set_plan(compilation.plan);
  saved.set_program(compilation.program.ToBinary());
  saved.mutable_channels()->Assign(compilation.channels.begin(),
                                   compilation.channels.end());
  auto result = std::make_unique<PJRT_SerializedExecutable>();
  if (!saved.SerializeToString(&result->bytes)) {
    return absl::ResourceExhaustedError("the executable is too large to save");
  }
  Show(result->bytes, args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_executable = result.release();
  args.serialized_executable_deleter = [](auto* bytes) { delete bytes; };
  return absl::OkStatus();
}

absl::Status Deserialize(PJRT_Executable_DeserializeAndLoad_Args& args) {
  SavedExecutable saved;
  if (!saved.ParseFromString(std::string_view(
          args.serialized_executable, args.serialized_executable_size)) ||
      saved.release() != Version()) {
    return InvalidArgument("this is no executable that Sluice ", Version(),
                           " saved");
  }
  SLUICE_ASSIGN_OR_RETURN(const Program program,
                          Program::Parse(saved.program()));
  std::string_view overrides;
  if (SLUICE_HAS_FIELD(args, overridden_serialized_compile_options_size) &&
      args.overridden_serialized_compile_options != nullptr) {
    overrides = {args.overridden_serialized_compile_options,
                 args.overridden_serialized_compile_options_size};
  }
  SLUICE_ASSIGN_OR_RETURN(const int64_t device,
                          AssignedDevice(overrides, saved.device()));
  SLUICE_ASSIGN_OR_RETURN(
      args.loaded_executable,
      Load(*args.client,
           {program,
            {saved.channels().begin(), saved.channels().end()},
            saved.has_effects()},
           saved.plan(), device));
  return absl::OkStatus();
}

}  // namespace

void AddCompileSlots(PJRT_Api& api) {
  SLUICE_SLOT(api, Client_Compile) = [](auto& args) { return Compile(args); };
  SLUICE_SLOT(api, Executable_Serialize) = [](auto& args) {
    return Serialize(args);
  };
  SLUICE_SLOT_UP_TO(api, Executable_DeserializeAndLoad, loaded_executable) =
      [](auto& args) { return Deserialize(args); };
}

}  // namespace sluice::pjrt
