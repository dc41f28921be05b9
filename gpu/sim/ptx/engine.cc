#include "sluice/gpu/sim/ptx/engine.h"

#include <sys/mman.h>

#include <cfenv>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/code/kernel.h"
#include "sluice/gpu/sim/ptx/code/module_scope.h"
#include "sluice/gpu/sim/ptx/run/grid.h"
#include "sluice/gpu/sim/ptx/syntax/parser.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {

struct Module::Parts {
  Parts(std::string source, int capability)
      : text(std::move(source)), scope(ParseModule(text, capability)) {}

  const std::string text;
  const ModuleScope scope;

  std::mutex mutex;  // Guards the rest.
  Linker linker{scope};
  absl::node_hash_map<int, Kernel> kernels;
};

Module::Module(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Module::~Module() = default;

absl::StatusOr<std::shared_ptr<const Module>> Module::Parse(std::string text,
                                                            int capability) {
  try {
    return std::shared_ptr<const Module>(
        new Module(std::make_unique<Parts>(std::move(text), capability)));
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

absl::Status Module::Verify() const {
  const std::lock_guard lock(parts_->mutex);
  const std::vector<FunctionText>& functions = parts_->scope.text().functions;
  for (int i = 0; i < std::ssize(functions); ++i) {
    try {
      if (functions[i].body) parts_->linker.Decoded(i);
    } catch (const Refusal& refusal) {
      if (!absl::IsUnimplemented(refusal.status)) return refusal.status;
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const FunctionText& function : parts_->scope.text().functions) {
    if (function.is_kernel && function.body) names.emplace_back(function.name);
  }
  return names;
}

absl::StatusOr<const Kernel*> Module::FindKernel(std::string_view name) const {
  const std::optional<int> index = parts_->scope.FindFunction(name);
  const std::vector<FunctionText>& functions = parts_->scope.text().functions;
  if (!index || !functions[*index].is_kernel || !functions[*index].body) {
    return absl::NotFoundError(
        absl::StrCat("the PTX has no kernel '", name, "'"));
  }
  const std::lock_guard lock(parts_->mutex);
  const auto known = parts_->kernels.find(*index);
  if (known != parts_->kernels.end()) return &known->second;
  try {
    return &parts_->kernels.emplace(*index, parts_->linker.Link(*index))
                .first->second;
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

const Signature& SignatureOf(const Kernel& kernel) { return kernel.signature; }

absl::StatusOr<std::shared_ptr<Variables>> Variables::Create(
    const Module& module) {
  const ModuleScope& scope = module.parts_->scope;
  const size_t size = scope.stored_bytes();
  if (size == 0) return std::shared_ptr<Variables>(new Variables(nullptr));
  // Mapped pages hold zeros, and cost nothing until they are touched.
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "there is no room for the module's ", size, " bytes of variables"));
  }
  std::shared_ptr<std::byte> data(
      static_cast<std::byte*>(memory),
      [size](std::byte* bytes) { munmap(bytes, size); });
  scope.Initialize(data.get());
  return std::shared_ptr<Variables>(new Variables(std::move(data)));
}

Outcome Run(const Kernel& kernel, Variables& variables, const Launch& launch) {
  // The caller may round in its own way, or flush subnormals as XLA's threads
  // do.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  Outcome outcome = RunGrid(kernel, variables.data(), launch);
  std::fesetenv(&callers);
  return outcome;
}

}  // namespace sluice::sim::ptx
