// The source of a program's kernels, as C++ and as CUDA.

#ifndef SLUICE_COMPILER_CODEGEN_KERNEL_MODULE_H_
#define SLUICE_COMPILER_CODEGEN_KERNEL_MODULE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/codegen/gpu_kernel.h"
#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/instruction.h"
#include "sluice/runtime/kernel_code.h"

namespace sluice::compiler {

class KernelModule {
 public:
  // Its arguments are the instruction's inputs, less those that it updates,
  // then its outputs, and then its partial sums if it has any.
  struct Launch {
    std::string name;
    Grid grid;
    double cost;  // As in LaunchOptions.
  };

  // Most instructions take one launch. Those that come to the same text share a
  // kernel.
  std::vector<Launch> Add(const Instruction& instruction,
                          const ArgumentOffsets& offsets);

  bool empty() const { return names_.empty(); }
  KernelCode Finish(CompileOptions::Target target) const;

 private:
  Launch Define(const Instruction& instruction, std::string_view on_host,
                const GpuKernel& on_gpu);

  absl::flat_hash_map<std::string, std::string> names_;  // By both texts.
  std::string host_;
  std::string cuda_;
  bool has_complex_ = false;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_KERNEL_MODULE_H_
