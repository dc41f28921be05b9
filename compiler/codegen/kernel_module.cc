#include "sluice/compiler/codegen/kernel_module.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/gpu_runs.h"
#include "sluice/compiler/codegen/gpu_teams.h"
#include "sluice/compiler/codegen/gpu_tiles.h"
#include "sluice/compiler/codegen/host_schedule.h"
#include "sluice/compiler/codegen/scalars.h"
#include "sluice/compiler/codegen/small_loop.h"
#include "sluice/compiler/ir/scatters.h"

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

// `qualifier` follows each star.
std::vector<std::string> Parameters(const Instruction& instruction,
                                    std::string_view qualifier) {
  std::vector<std::string> parameters;
  const auto add = [&](std::string_view access, Tensor x,
                       std::string_view name) {
    parameters.push_back(
        StrCat(access, StoredTypeName(x.type()), "* ", qualifier, name));
  };
  const size_t updated = instruction.updated_count();
  for (size_t i = updated; i < instruction.inputs.size(); ++i) {
    add("const ", instruction.inputs[i], StrCat("in", i - updated));
  }
  for (size_t i = 0; i < instruction.outputs.size(); ++i)
    add("", instruction.outputs[i], StrCat("out", i));
  if (PartialSumsShape(*instruction.node))
    add("", instruction.outputs[0], "sums");
  return parameters;
}

std::vector<GpuKernel> GpuSchedule(const Body& body,
                                   const ArgumentOffsets& offsets) {
  if (body.runs) return RunSchedule(body, offsets);
  if (std::optional<GpuKernel> tiled = TileSchedule(body, offsets))
    return {*std::move(tiled)};
  return {TeamSchedule(body, offsets)};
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

std::vector<KernelModule::Launch> KernelModule::Add(
    const Instruction& instruction, const ArgumentOffsets& offsets) {
  if (instruction.node->Is<WhileOp>()) {
    const SmallLoop loop = WriteSmallLoop(instruction);
    return {Define(instruction, loop.on_host, {{1, 1}, loop.on_gpu})};
  }
  const Body body = WriteBody(instruction);
  std::vector<Launch> launches;
  for (GpuKernel& on_gpu : GpuSchedule(body, offsets)) {
    if (on_gpu.grid.blocks > INT32_MAX)
      Unsupported("an array is too large for one kernel");
    on_gpu.statements.insert(0, body.IndexTypes());
    // The host does all of the work in the first launch.
    launches.push_back(Define(
        instruction,
        launches.empty()
            ? StrCat(body.IndexTypes(), HostSchedule(body, on_gpu.grid.blocks))
            : "",
        on_gpu));
  }
  return launches;
}

KernelModule::Launch KernelModule::Define(const Instruction& instruction,
                                          std::string_view on_host,
                                          const GpuKernel& on_gpu) {
  std::string host;
  for (size_t i = 0;
       const std::string& parameter : Parameters(instruction, "")) {
    StrAppend(&host, parameter, " = Address{arguments[", i++, "]};\n");
  }
  host += on_host;
  // Told that arrays do not overlap, a GPU can start loads ahead of stores.
  const bool may_overlap =
      instruction.in_place || instruction.node->Is<WhileOp>();
  const std::string cuda = StrCat(
      "(",
      absl::StrJoin(Parameters(instruction, may_overlap ? "" : "__restrict__ "),
                    ", "),
      ")", Block(on_gpu.statements));

  const auto [found, is_new] = names_.try_emplace(
      StrCat(host, cuda, on_gpu.grid.threads), StrCat("kernel", names_.size()));
  const std::string& name = found->second;
  if (is_new) {
    StrAppend(&host_, "extern \"C\" void ", name,
              "(void* const* arguments, const long*, long begin, long end)",
              Block(host));
    StrAppend(&cuda_, "extern \"C\" __global__ void __launch_bounds__(",
              on_gpu.grid.threads, ") ", name, cuda);
    has_complex_ |= host.find("c64") != std::string::npos ||
                    host.find("c128") != std::string::npos;
  }
  return {name, on_gpu.grid, on_host.empty() ? 1 : instruction.cost};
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
