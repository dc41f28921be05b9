// The source of a program's kernels, as C++ and as CUDA.

#ifndef SLUICE_COMPILER_CODEGEN_KERNEL_MODULE_H_
#define SLUICE_COMPILER_CODEGEN_KERNEL_MODULE_H_

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/codegen/loop_nests.h"
#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/instruction.h"
#include "sluice/runtime/kernel_code.h"

namespace sluice::compiler {

class KernelModule {
 public:
  // Its arguments are the instruction's inputs, less those that it updates, and
  // then its outputs.
  struct Kernel {
    std::string name;
    Grid grid;
  };

  // Instructions that come to the same text share a kernel.
  Kernel Add(const Instruction& instruction);

  bool empty() const { return names_.empty(); }
  KernelCode Finish(CompileOptions::Target target) const;

 private:
  std::string Define(const Instruction& instruction, std::string_view on_host,
                     std::string_view on_gpu);

  absl::flat_hash_map<std::string, std::string> names_;  // By the host's text.
  std::string host_;
  std::string cuda_;
  bool has_complex_ = false;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_KERNEL_MODULE_H_
