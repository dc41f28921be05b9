#include "sluice/gpu/sim/ptx/tests/rig.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/code/nvrtc.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/runtime/status_macros.h"
#include "sluice/tests/support/testing.h"

namespace sluice::sim::ptx {

using test::Ok;

std::string PtxKernel(std::string_view body, std::string_view before) {
  return absl::StrCat(
      ".version 8.7\n.target sm_90\n.address_size 64 ", before,
      "\n.visible .entry k(.param .u64 a_) {\n"
      ".reg .pred p<4>; .reg .b32 r<8>; .reg .f32 f<8>; .reg .b64 a, d<4>; "
      "ld.param.u64 a, [a_];\n",
      body, "\n}\n");
}

absl::Status LoadPtx(std::string text) {
  SLUICE_ASSIGN_OR_RETURN(const auto module,
                          Module::Parse(std::move(text), 90));
  SLUICE_RETURN_IF_ERROR(module->Verify());
  return module->FindKernel("k").status();
}

Rig::Rig(const std::string& source) {
  const std::string text =
      source.starts_with(".version")
          ? source
          : Ok(gpu::CompileWithNvrtc(
                "#define KERNEL extern \"C\" __global__ void k\n#line 1\n" +
                    source,
                {.capability = 90, .ptx = true}, code::DiskCache("")));
  module_ = Ok(Module::Parse(text.substr(0, text.find('\0')), 90));
  variables_ = Ok(Variables::Create(*module_));
}

Outcome Rig::Run(Launch launch, const std::vector<Argument>& arguments) {
  const Kernel& kernel = *Ok(module_->FindKernel("k"));
  const Signature& signature = SignatureOf(kernel);
  launch.parameters.resize(signature.parameter_bytes);
  EXPECT_EQ(arguments.size(), signature.parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::byte* slot = &launch.parameters[signature.parameters.at(i).offset];
    const auto& [scalar, buffer] = arguments[i];
    if (buffer.data == nullptr) {
      std::memcpy(slot, &scalar, sizeof(scalar));
      continue;
    }
    std::memcpy(slot, &buffer.data, sizeof(buffer.data));
    launch.buffers.push_back(buffer);
    launch.buffers.back().name = absl::StrCat("argument ", i);
  }
  return ptx::Run(kernel, *variables_, launch);
}

Outcome Rig::RunSeeds(const Launch& launch,
                      const std::vector<Argument>& arguments) {
  std::vector<std::vector<std::byte>> saved;
  for (const auto& [scalar, buffer] : arguments) {
    saved.emplace_back(buffer.data, buffer.data + buffer.size);
  }
  Outcome last;
  for (Launch seeded = launch; seeded.seed < 6; ++seeded.seed) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      std::ranges::copy(saved[i], arguments[i].buffer.data);
    }
    const Outcome previous = std::exchange(last, Run(seeded, arguments));
    if (seeded.seed == 0) continue;
    EXPECT_TRUE(previous.fault ? Stops(last, previous.fault->kind)
                               : IsClean(last))
        << "with seed " << seeded.seed;
  }
  return last;
}

testing::AssertionResult IsClean(const Outcome& outcome) {
  if (!outcome.fault) return testing::AssertionSuccess();
  return testing::AssertionFailure() << outcome.fault->message;
}

testing::AssertionResult Stops(const Outcome& outcome, Fault::Kind kind,
                               std::string_view text) {
  if (!outcome.fault) return testing::AssertionFailure() << "there is no fault";
  if (outcome.fault->kind == kind &&
      outcome.fault->message.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "kind " << static_cast<int>(outcome.fault->kind) << ": "
         << outcome.fault->message;
}

}  // namespace sluice::sim::ptx
