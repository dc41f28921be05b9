// A plugin, written as a user would write one. Everything takes one f32[4].

#include <cmath>
#include <cstddef>
#include <limits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/client/plugin.h"
#include "sluice/kernels/simple_kernel.h"
#include "sluice/tests/cli/square.h"

extern "C" const unsigned char kSquareImage[];

namespace {

// A fatbin with no image stands for one that has only machine code.
constexpr char kImageWithoutPtx[16] = "\x50\xed\x55\xba\x01\x00\x10";

sluice::KernelFactory SquareWith(sluice::HostKernel host,
                                 const void* image = kSquareImage) {
  return [host, image](
             const sluice::KernelCall& call) -> absl::StatusOr<sluice::Kernel> {
    SLUICE_RETURN_IF_ERROR(call.Expect({sluice::F32({4})}, {sluice::F32({4})}));
    return sluice::Kernel{
        .host = host, .gpu_image = image, .gpu_function = "square", .count = 4};
  };
}

template <typename Function>
absl::Status AddElementwise(sluice::Registry& registry, const char* name,
                            Function function) {
  return registry.AddHostFunction(
      name,
      [function](const sluice::HostCall& call) {
        const auto in = call.arguments[0].as<float>();
        const auto out = call.results[0].as<float>();
        for (size_t i = 0; i < in.size(); ++i) out[i] = function(in[i]);
        return absl::OkStatus();
      },
      sluice::HostSignature{{sluice::F32({4})}, {sluice::F32({4})}});
}

}  // namespace

absl::Status SluiceRegisterPlugin(sluice::Registry& registry) {
  SLUICE_RETURN_IF_ERROR(
      registry.AddKernel("square", SquareWith(sluice::HostKernelOf<Square>())));
  SLUICE_RETURN_IF_ERROR(registry.AddKernel("ptx_square", SquareWith(nullptr)));
  SLUICE_RETURN_IF_ERROR(
      registry.AddKernel("gpu_square", SquareWith(nullptr, kImageWithoutPtx)));
  SLUICE_RETURN_IF_ERROR(registry.AddKernel(
      "host_square",
      SquareWith(sluice::HostKernelOf<Square>(), kImageWithoutPtx)));
  SLUICE_RETURN_IF_ERROR(
      AddElementwise(registry, "negate", [](float x) { return -x; }));
  SLUICE_RETURN_IF_ERROR(
      registry.AddHostFunction("refuse", [](const sluice::HostCall&) {
        return absl::AbortedError("the function refused");
      }));

  // Gives each client other answers, down to the bits of a NaN.
  static int clients = 0;
  return AddElementwise(registry, "drift", [client = ++clients](float x) {
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    if (std::isnan(x)) return client % 2 == 0 ? kNan : -kNan;
    return x + client;
  });
}
