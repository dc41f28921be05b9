#include "sluice/compiler/compiler.h"

#include <new>
#include <stdexcept>
#include <string_view>

#include "absl/status/status.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/emit/emit.h"
#include "sluice/compiler/import/import.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/vhlo/module.h"

namespace sluice {

absl::StatusOr<CompiledProgram> CompileStableHlo(std::string_view bytecode) {
  try {
    const compiler::vhlo::Module module = compiler::vhlo::ReadModule(bytecode);
    compiler::Builder builder;
    return compiler::Emit(module.name.empty() ? "main" : module.name,
                          compiler::Import(module, builder),
                          /*for_gpu_too=*/true);
  } catch (const compiler::Refusal& refusal) {
    return absl::Status(refusal.code(), refusal.what());
  } catch (const std::out_of_range&) {
    return absl::InvalidArgumentError("a part of the module is missing");
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the compiler ran out of memory");
  }
}

}  // namespace sluice
