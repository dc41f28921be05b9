#include "sluice/gpu/sim/calls/slots.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/calls/error_text.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {
namespace {

using AllSlots = std::make_integer_sequence<int, kSlotCount>;

// Has no destructor, so it works during static destruction.
constinit std::array<std::atomic<Machine*>, kSlotCount> machines{};

Machine& MachineIn(int slot) {
  Machine* machine = machines[slot].load(std::memory_order_acquire);
  CHECK(machine != nullptr) << "a driver call outlived its simulator";
  return *machine;
}

// The entry points of one call. `Prototype` comes from cudaTypedefs.h.
template <typename Prototype, auto kFunction, const CallRules& kRules>
struct EntryPoints;

template <typename... Args, auto kFunction, const CallRules& kRules>
struct EntryPoints<CUresult (*)(Args...), kFunction, kRules> {
  static_assert(
      std::is_same_v<decltype(kFunction), CUresult (*)(Call&, Args...)>);

  [[gnu::noinline]] static CUresult Run(Args... args, int slot) {
    return Call::Run(MachineIn(slot), kRules,
                     [&](Call& call) { return kFunction(call, args...); });
  }

  template <int kSlot>
  static CUresult Enter(Args... args) {
    return Run(args..., kSlot);
  }

  template <int... kSlots>
  static void* Among(int slot, std::integer_sequence<int, kSlots...>) {
    static constexpr std::array kEntries = {&Enter<kSlots>...};
    return reinterpret_cast<void*>(kEntries[slot]);
  }

  static void* In(int slot) { return Among(slot, AllSlots()); }
};

template <auto kFunction>
void* InEverySlot(int /*slot*/) {
  return reinterpret_cast<void*>(kFunction);
}

struct Symbol {
  std::string_view name;
  int version;  // That introduced the prototype. None has a newer one.
  void* (*address_in)(int slot);
};

#define SLUICE_DEFINE_RULES(function, name, version, needs, after_fault) \
  constexpr CallRules k##function = {#name, Needs::needs,                \
                                     AfterFault::after_fault};
SLUICE_SIMULATED_CALLS(SLUICE_DEFINE_RULES)
#undef SLUICE_DEFINE_RULES

#define SLUICE_LIST_SYMBOL(function, name, version, needs, after_fault) \
  Symbol{#name, version,                                                \
         EntryPoints<PFN_##name##_v##version, function, k##function>::In},
constexpr std::array kSymbols = {
    Symbol{"cuGetErrorName", 6000, InEverySlot<GetErrorName>},
    Symbol{"cuGetErrorString", 6000, InEverySlot<GetErrorString>},
    SLUICE_SIMULATED_CALLS(SLUICE_LIST_SYMBOL)};
#undef SLUICE_LIST_SYMBOL

[[gnu::noinline]] CUresult LookUp(const char* name, void** address, int version,
                                  CUdriverProcAddressQueryResult* status,
                                  int slot) {
  if (name == nullptr || address == nullptr ||
      version > MachineIn(slot).options.driver_version) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *address = nullptr;
  auto outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  for (const Symbol& symbol : kSymbols) {
    if (symbol.name != name) continue;
    if (version >= symbol.version) *address = symbol.address_in(slot);
    outcome = *address != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
                                  : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    break;
  }
  if (status != nullptr) *status = outcome;
  return CUDA_SUCCESS;
}

// The flags only choose the meaning of the default stream, which is refused.
template <int kSlot>
CUresult GetProcAddress(const char* name, void** address, int version,
                        cuuint64_t /*flags*/,
                        CUdriverProcAddressQueryResult* status) {
  return LookUp(name, address, version, status, kSlot);
}

template <int... kSlots>
constexpr auto ListProcAddresses(std::integer_sequence<int, kSlots...>) {
  return std::array{&GetProcAddress<kSlots>...};
}

}  // namespace

absl::StatusOr<std::shared_ptr<Machine>> CreateMachineInSlot(
    const SimulatorOptions& options) {
  auto machine = std::make_unique<Machine>(options);
  for (std::atomic<Machine*>& slot : machines) {
    Machine* vacant = nullptr;
    if (!slot.compare_exchange_strong(vacant, machine.get())) continue;
    return std::shared_ptr<Machine>(machine.release(), [&slot](Machine* dead) {
      slot.store(nullptr);
      delete dead;
    });
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "a process can have only ", kSlotCount,
      " simulators at once; destroy one, with its clients and gates, first"));
}

PFN_cuGetProcAddress_v12000 ProcAddressOf(const Machine& machine) {
  static constexpr auto kProcAddresses = ListProcAddresses(AllSlots());
  int slot = 0;
  while (machines.at(slot).load() != &machine) ++slot;
  return kProcAddresses[slot];
}

}  // namespace sluice::sim
