#include "sluice/compiler/codegen/kernel_module.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/scalars.h"
#include "sluice/compiler/codegen/small_loop.h"

namespace sluice::compiler {

namespace {

using absl::StrAppend;
using absl::StrCat;

// The BUILD file makes these from prelude/ and runtime/numerics.
constexpr char kHostPrelude[] =
#include "sluice/compiler/codegen/host_prelude.inc"
    ;
constexpr char kCudaPrelude[] =
#include "sluice/compiler/codegen/cuda_prelude.inc"
    ;
constexpr char kComplexPrelude[] =
#include "sluice/compiler/codegen/complex_prelude.inc"
    ;

std::vector<std::string> Parameters(const Instruction& instruction) {
  std::vector<std::string> parameters;
  for (size_t i = instruction.updated_count(); i < instruction.inputs.size();
       ++i) {
    parameters.push_back(StrCat("const ",
                                StoredTypeName(instruction.inputs[i].type()),
                                "* in", i - instruction.updated_count()));
  }
  for (size_t i = 0; i < instruction.outputs.size(); ++i) {
    parameters.push_back(
        StrCat(StoredTypeName(instruction.outputs[i].type()), "* out", i));
  }
  return parameters;
}

// A function's braces, and its statements indented within them.
std::string Block(std::string_view statements) {
  std::string text = " {\n";
  size_t depth = 1;
  for (const std::string_view line :
       absl::StrSplit(statements, '\n', absl::SkipEmpty())) {
    if (line.starts_with('}')) --depth;
    StrAppend(&text, std::string(2 * depth, ' '), line, "\n");
    if (line.ends_with('{')) ++depth;
  }
  return text + "}\n\n";
}

}  // namespace

KernelModule::Kernel KernelModule::Add(const Instruction& instruction) {
  if (instruction.node->Is<WhileOp>()) {
    const SmallLoop loop = WriteSmallLoop(instruction);
    return {Define(instruction, loop.on_host, loop.on_gpu), {1, 1, 1}};
  }
  const Body body = WriteBody(instruction);
  const Grid grid = GridOf(body);
  return {Define(instruction, StrCat(body.IndexTypes(), HostNest(body, grid)),
                 StrCat(body.IndexTypes(), CudaNest(body, grid))),
          grid};
}

std::string KernelModule::Define(const Instruction& instruction,
                                 std::string_view on_host,
                                 std::string_view on_gpu) {
  const std::vector<std::string> parameters = Parameters(instruction);
  std::string host;
  for (size_t i = 0; i < parameters.size(); ++i) {
    StrAppend(&host, parameters[i], " = Address{arguments[", i, "]};\n");
  }
  host += on_host;

  const auto [found, is_new] =
      names_.try_emplace(host, StrCat("kernel", names_.size()));
  const std::string& name = found->second;
  if (is_new) {
    StrAppend(&host_, "extern \"C\" void ", name,
              "(void* const* arguments, const long*, long begin, long end)",
              Block(host));
    StrAppend(&cuda_, "extern \"C\" __global__ void ", name, "(",
              absl::StrJoin(parameters, ", "), ")", Block(on_gpu));
    has_complex_ |= host.find("c64") != std::string::npos ||
                    host.find("c128") != std::string::npos;
  }
  return name;
}

KernelCode KernelModule::Finish(CompileOptions::Target target) const {
  const std::string_view complex = has_complex_ ? kComplexPrelude : "";
  KernelCode code = {.cpp_source = StrCat(kHostPrelude, complex, host_)};
  if (target != CompileOptions::Target::kHost) {
    code.cuda_source = StrCat(kCudaPrelude, complex, cuda_);
  }
  return code;
}

}  // namespace sluice::compiler
