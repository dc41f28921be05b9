// Shares what is made from a module among all its launches, on all devices.

#ifndef SLUICE_KERNELS_CODE_MEMO_H_
#define SLUICE_KERNELS_CODE_MEMO_H_

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "sluice/kernels/code/sha256.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::code {

// Equal for modules with the same code, whatever their names.
inline const std::string& DigestOf(const internal::KernelModule& module) {
  std::call_once(module.digest->once, [&module] {
    const KernelCode& code = module.code;
    module.digest->text = DigestOf({code.cubin, code.ptx, code.cuda_source,
                                    code.cpp_source, code.library});
  });
  return module.digest->text;
}

// A value lasts for as long as a caller holds it. Thread-safe: callers with one
// key wait for the first, and those with other keys do not.
template <typename T>
class Memo {
 public:
  absl::StatusOr<std::shared_ptr<const T>> Get(
      const std::string& key, absl::FunctionRef<absl::StatusOr<T>()> make) {
    const std::shared_ptr<Slot> slot = SlotOf(key);
    const std::lock_guard lock(slot->mutex);
    if (!slot->value) slot->value.emplace(make());
    if (!slot->value->ok()) return slot->value->status();
    return std::shared_ptr<const T>(slot, &**slot->value);
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<absl::StatusOr<T>> value;
  };

  std::shared_ptr<Slot> SlotOf(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (slots_.size() > sweep_at_) {
      std::erase_if(slots_,
                    [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * slots_.size();
    }
    std::weak_ptr<Slot>& known = slots_[key];
    std::shared_ptr<Slot> slot = known.lock();
    if (slot == nullptr) known = slot = std::make_shared<Slot>();
    return slot;
  }

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Slot>> slots_;
  size_t sweep_at_ = 0;
};

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_CODE_MEMO_H_
