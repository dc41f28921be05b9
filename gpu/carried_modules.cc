#include "sluice/gpu/carried_modules.h"

#include <cuda.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/code/device_image.h"
#include "sluice/gpu/gpu_device.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::gpu {
namespace {

using internal::InvalidArgument;
using internal::LaunchConfig;

bool BlamesTheImage(CUresult result) {
  return result == CUDA_ERROR_INVALID_IMAGE ||
         result == CUDA_ERROR_INVALID_PTX ||
         result == CUDA_ERROR_INVALID_SOURCE ||
         result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
         result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

absl::Status CheckArguments(const std::vector<size_t>& sizes,
                            const LaunchConfig& launch) {
  if (sizes.size() != launch.parameters.size()) {
    return InvalidArgument("the kernel takes ", sizes.size(),
                           " arguments, and is given ",
                           launch.parameters.size());
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t given = launch.parameters[i].passed_size();
    if (given == sizes[i]) continue;
    return InvalidArgument("argument ", i, " is ", given,
                           " bytes, where the kernel takes ", sizes[i]);
  }
  return absl::OkStatus();
}

// Keeps the unloaders away from a driver that the exit is shutting down. The
// handler is registered after the driver's own, so it runs before that.
bool UnlessExiting(absl::FunctionRef<void()> use_driver) {
  static absl::NoDestructor<std::shared_mutex> mutex;
  static bool exiting = false;
  static const pid_t kOwner = [] {
    std::atexit([] {
      // A forked child has no unloader, and may have inherited the lock held.
      if (getpid() != kOwner) return;
      const std::lock_guard lock(*mutex);
      exiting = true;
    });
    return getpid();
  }();
  const std::shared_lock lock(*mutex);
  if (!exiting) use_driver();
  return !exiting;
}

}  // namespace

CarriedModules::CarriedModules(GpuDevice& device)
    : device_(device), context_(device.context()) {}

CarriedModules::~CarriedModules() { UnloadUnused(); }

absl::StatusOr<CarriedModules::Use> CarriedModules::Load(
    const DeviceImage& image, const LaunchConfig& launch) {
  Use use;  // Before the lock, which its destructor takes.
  const std::lock_guard lock(mutex_);
  const bool is_new = !modules_.contains(image.digest);
  SLUICE_RETURN_IF_ERROR(context_.With([&]() -> absl::Status {
    SLUICE_ASSIGN_OR_RETURN(Module* const module, ModuleOf(image));
    ++module->uses;
    use.module = {module, [this](Module* used) { EndUse(*used); }};
    SLUICE_ASSIGN_OR_RETURN(use.function, FunctionOf(*module, launch));
    return absl::OkStatus();
  }));
  if (is_new && AnyIsUnused()) {
    device_.AwaitEnqueuedWork();
    UnloadUnused();
  }
  return use;
}

absl::StatusOr<CUfunction> CarriedModules::FunctionOf(
    Module& module, const LaunchConfig& launch) {
  auto known = module.functions.find(launch.function);
  if (known == module.functions.end()) {
    SLUICE_ASSIGN_OR_RETURN(Function function,
                            Inspect(module.handle, launch.function));
    known =
        module.functions.emplace(launch.function, std::move(function)).first;
  }
  SLUICE_RETURN_IF_ERROR(Fit(known->second, launch));
  return known->second.handle;
}

void CarriedModules::EndUse(Module& module) {
  const std::lock_guard lock(mutex_);
  if (--module.uses > 0) return;
  changed_.notify_one();
  if (unloader_.joinable() || stopping_) return;
  try {
    unloader_ = std::thread([this] { UnloadWhenIdle(); });
  } catch (const std::system_error& error) {
    LOG(WARNING)
        << "unused GPU code stays until the next load, since no thread "
           "can be started: "
        << error.what();
  }
}

// These two are called under the mutex.
bool CarriedModules::AnyIsUnused() const {
  return std::ranges::any_of(
      modules_, [](const auto& entry) { return entry.second.uses == 0; });
}

void CarriedModules::UnloadUnused() {
  std::erase_if(modules_, [this](const auto& entry) {
    if (entry.second.uses > 0) return false;
    context_.CleanUp("cuModuleUnload", &Driver::module_unload,
                     entry.second.handle);
    return true;
  });
}

void CarriedModules::UnloadWhenIdle() {
  constexpr std::chrono::milliseconds kShortestNap{1};
  constexpr std::chrono::milliseconds kLongestNap{100};
  pthread_setname_np(pthread_self(), "sluice-unloader");
  internal::this_thread_role.owned_by_runtime = true;
  std::unique_lock lock(mutex_);
  for (auto nap = kShortestNap;;) {
    changed_.wait(lock, [this] { return stopping_ || AnyIsUnused(); });
    // The nap also lets the rest of an executable's modules fall unused.
    if (changed_.wait_for(lock, nap, [this] { return stopping_; })) return;
    lock.unlock();
    bool unloaded = false;
    const bool may_go_on = UnlessExiting([&] {
      device_.RunIfIdle([&] {
        // Waiting for a load here would hold up every enqueue.
        const std::unique_lock held(mutex_, std::try_to_lock);
        unloaded = held.owns_lock();
        if (unloaded) UnloadUnused();
      });
    });
    if (!may_go_on) return;
    nap = unloaded ? kShortestNap : std::min(2 * nap, kLongestNap);
    lock.lock();
  }
}

void CarriedModules::StopUnloading() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }
  if (unloader_.joinable()) unloader_.join();
}

absl::StatusOr<CarriedModules::Module*> CarriedModules::ModuleOf(
    const DeviceImage& image) {
  const auto known = modules_.find(image.digest);
  if (known != modules_.end()) return &known->second;
  std::vector<char> log(16 << 10);
  std::array options = {CU_JIT_ERROR_LOG_BUFFER,
                        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(),
                                 reinterpret_cast<void*>(log.size() - 1)};
  CUmodule handle = nullptr;
  const Driver& driver = context_.driver();
  const CUresult result =
      driver.module_load_data_ex(&handle, image.bytes.c_str(), options.size(),
                                 options.data(), values.data());
  if (result == CUDA_SUCCESS) return &(modules_[image.digest] = {handle});
  absl::Status error = driver.ToError(result, "cuModuleLoadDataEx");
  if (!BlamesTheImage(result)) return error;
  return InvalidArgument(error.message(), log[0] == '\0' ? "" : ":\n",
                         log.data());
}

absl::StatusOr<CarriedModules::Function> CarriedModules::Inspect(
    CUmodule module, const std::string& name) {
  const Driver& driver = context_.driver();
  Function function;
  CUresult result =
      driver.module_get_function(&function.handle, module, name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) {
    return absl::NotFoundError(
        absl::StrCat("the GPU form has no extern \"C\" kernel '", name, "'"));
  }
  SLUICE_RETURN_IF_ERROR(driver.ToStatus(result, "cuModuleGetFunction"));
  // Left to the first launch, this would drain the device during a run.
  SLUICE_RETURN_IF_ERROR(
      driver.ToStatus(driver.func_load(function.handle), "cuFuncLoad"));
  for (const auto& [value, attribute] :
       {std::pair(&function.max_threads,
                  CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        std::pair(&function.max_shared_bytes,
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)}) {
    SLUICE_RETURN_IF_ERROR(driver.ToStatus(
        driver.func_get_attribute(value, attribute, function.handle),
        "cuFuncGetAttribute"));
  }

  // No call gives the count: the first index past the end is an invalid value.
  std::vector<size_t> sizes;
  size_t offset = 0;
  size_t size = 0;
  while ((result = driver.func_get_param_info(
              function.handle, sizes.size(), &offset, &size)) == CUDA_SUCCESS) {
    sizes.push_back(size);
  }
  if (result == CUDA_ERROR_INVALID_VALUE) {
    function.parameter_sizes = std::move(sizes);
  } else if (result != CUDA_ERROR_NOT_SUPPORTED) {
    return driver.ToError(result, "cuFuncGetParamInfo");
  }
  return function;
}

absl::Status CarriedModules::Fit(Function& function,
                                 const LaunchConfig& launch) {
  if (function.parameter_sizes) {
    SLUICE_RETURN_IF_ERROR(CheckArguments(*function.parameter_sizes, launch));
  }
  if (launch.block_threads() > function.max_threads) {
    return InvalidArgument("the block has ", launch.block_threads(),
                           " threads, and the kernel allows ",
                           function.max_threads);
  }
  // The allowance belongs to the function, so it only ever grows.
  const int bytes = static_cast<int>(launch.shared_bytes);
  if (bytes <= function.max_shared_bytes) return absl::OkStatus();
  const Driver& driver = context_.driver();
  const CUresult result = driver.func_set_attribute(
      function.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  if (result == CUDA_ERROR_INVALID_VALUE) {
    return InvalidArgument("the device cannot give the kernel ", bytes,
                           " bytes of dynamic shared memory");
  }
  if (result == CUDA_SUCCESS) function.max_shared_bytes = bytes;
  return driver.ToStatus(result, "cuFuncSetAttribute");
}

}  // namespace sluice::gpu
