#include "sluice/client/backend_choice.h"

#include <atomic>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/client/settings.h"
#include "sluice/cpu/cpu_backend.h"
#include "sluice/gpu/gpu_backend.h"
#include "sluice/gpu/hardware_driver.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::internal {
namespace {

absl::StatusOr<gpu::Driver> SimulatedDriver(const ClientOptions& options) {
  std::shared_ptr<sim::Simulator> simulator = options.simulator;
  if (!simulator) {
    sim::SimulatorOptions settings;
    SLUICE_ASSIGN_OR_RETURN(settings.device_count, DeviceCount(options));
    SLUICE_ASSIGN_OR_RETURN(settings.seed, SimSeed(options));
    SLUICE_ASSIGN_OR_RETURN(simulator, sim::Simulator::Create(settings));
  }
  return simulator->MakeDriver();
}

absl::StatusOr<Ref<Backend>> Create(BackendKind kind,
                                    const ClientOptions& options,
                                    BackendOptions settings) {
  settings.name = BackendName(kind);
  if (kind == BackendKind::kCpu) {
    SLUICE_ASSIGN_OR_RETURN(const int count, DeviceCount(options));
    return cpu::CreateCpuBackend(std::move(settings), count);
  }
  SLUICE_ASSIGN_OR_RETURN(gpu::Driver driver, kind == BackendKind::kSim
                                                  ? SimulatedDriver(options)
                                                  : gpu::LoadHardwareDriver());
  return gpu::CreateGpuBackend(std::move(settings), std::move(driver));
}

absl::StatusOr<BackendChoice> Requested(const ClientOptions& options) {
  if (options.simulator) {
    if (options.backend.value_or(BackendKind::kSim) != BackendKind::kSim) {
      return InvalidArgument("a simulator was given, but the backend is ",
                             BackendName(*options.backend));
    }
    return BackendChoice{BackendKind::kSim, "a simulator was given"};
  }
  if (options.backend) {
    SLUICE_RETURN_IF_ERROR(
        ParseBackend(BackendName(*options.backend)).status());
    return BackendChoice{*options.backend, "it was asked for"};
  }
  const std::string_view name = Environment("SLUICE_BACKEND");
  if (name.empty()) return BackendChoice{BackendKind::kAuto};
  const absl::StatusOr<BackendKind> kind = ParseBackend(name);
  SLUICE_RETURN_IF_ERROR(InContext(kind.status(), "SLUICE_BACKEND"));
  return BackendChoice{*kind, "SLUICE_BACKEND asks for it"};
}

}  // namespace

absl::StatusOr<BackendChoice> ChooseBackend(const ClientOptions& options) {
  SLUICE_ASSIGN_OR_RETURN(const BackendOptions settings,
                          BackendSettings(options));
  SLUICE_ASSIGN_OR_RETURN(BackendChoice choice, Requested(options));
  if (choice.kind == BackendKind::kAuto) {
    absl::StatusOr<Ref<Backend>> cuda =
        Create(BackendKind::kCuda, options, settings);
    if (cuda.ok()) {
      return BackendChoice{BackendKind::kCuda, "a GPU works", *std::move(cuda)};
    }
    choice = {BackendKind::kCpu,
              absl::StrCat("CUDA is not available: ", cuda.status().message())};
    static constinit std::atomic<bool> reported{false};
    if (options.report_fallback && !reported.exchange(true)) {
      std::fprintf(stderr, "sluice: using the CPU, because %s\n",
                   choice.reason.c_str());
    }
  }
  absl::StatusOr<Ref<Backend>> backend = Create(choice.kind, options, settings);
  SLUICE_RETURN_IF_ERROR(InContext(backend.status(), "cannot start the ",
                                   BackendName(choice.kind), " backend"));
  choice.backend = *std::move(backend);
  return choice;
}

}  // namespace sluice::internal
