// PTX is refused with its line, or each of its kernels runs to an end without
// touching anything but its own memory.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "sluice/gpu/sim/ptx/engine.h"
#include "sluice/tools/fuzz/target.h"

namespace sluice::tools {
namespace {

namespace ptx = sim::ptx;

bool Accepts(const absl::Status& status) {
  CHECK(status.ok() || status.message().starts_with("PTX line ")) << status;
  return status.ok();
}

// Every word of the parameters points to one buffer.
void RunKernel(const ptx::Kernel& kernel, ptx::Variables& variables) {
  std::vector<std::byte> memory(1024);
  ptx::Launch launch = {
      .grid = {2, 1, 1},
      .block = {64, 1, 1},
      .shared_bytes = 256,
      .parameters = std::vector<std::byte>(SignatureOf(kernel).parameter_bytes),
      .buffers = {{"memory", memory.data(), std::ssize(memory),
                   ptx::Buffer::Use::kUpdate}},
      .instruction_limit = 5000,
      .count_traffic = true};
  const std::byte* const address = memory.data();
  for (size_t i = 0; i + 8 <= launch.parameters.size(); i += 8) {
    std::memcpy(&launch.parameters[i], &address, 8);
  }
  const ptx::Outcome outcome = Run(kernel, variables, launch);
  CHECK(outcome.fault ? !outcome.fault->message.empty()
                      : outcome.counts.blocks_run == 2);
}

}  // namespace

bool FuzzOne(std::string_view input) {
  const auto module = ptx::Module::Parse(std::string(input), 90);
  if (!Accepts(module.status()) || !Accepts((*module)->Verify())) return false;
  const auto variables = ptx::Variables::Create(**module);
  for (const std::string& name : (*module)->kernel_names()) {
    const auto kernel = (*module)->FindKernel(name);
    if (!Accepts(kernel.status())) return false;
    if (variables.ok()) RunKernel(**kernel, **variables);
  }
  return true;
}

}  // namespace sluice::tools
