// Ref<T>: shared ownership of Sluice's objects.
//
// It behaves like std::shared_ptr, but the count lives in the object. Distinct
// Refs to one object may be used from any threads; one Ref is no more
// thread-safe than a pointer.

#ifndef SLUICE_RUNTIME_REF_H_
#define SLUICE_RUNTIME_REF_H_

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "sluice/runtime/base/fork.h"
#include "sluice/runtime/base/object_pool.h"

namespace sluice {
namespace internal {

class RefCounted : public Pooled {
 public:
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;

  void AddRef() const { count_.fetch_add(1, std::memory_order_relaxed); }
  void DropRef() const {
    if ((IsUnique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) &&
        !inherited()) {
      const_cast<RefCounted*>(this)->Destroy();
    }
  }
  bool IsUnique() const { return count_.load(std::memory_order_acquire) == 1; }

  // Whether the object came through fork() from a parent process.
  bool inherited() const { return generation_ != fork_generation; }

 protected:
  RefCounted() = default;
  virtual ~RefCounted() = default;

  // Called when the last reference goes. An override may delete later, but
  // must make no new Ref to the object.
  virtual void Destroy() { delete this; }

 private:
  mutable std::atomic<int32_t> count_{1};
  const uint32_t generation_ = fork_generation;
};

struct AdoptRef {};

}  // namespace internal

template <typename T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}

  // Shares an object that some other Ref owns.
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->AddRef();
  }
  Ref(internal::AdoptRef, T* object) : object_(object) {}

  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <typename U>
    requires std::convertible_to<U*, T*>
  Ref(Ref<U> other) : object_(std::exchange(other.object_, nullptr)) {}

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->DropRef();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  template <typename U>
  friend class Ref;

  T* object_ = nullptr;
};

namespace internal {

template <typename T, typename... Args>
[[gnu::always_inline]] inline Ref<T> MakeRef(Args&&... args) {
  return Ref<T>(AdoptRef{}, new T(std::forward<Args>(args)...));
}

}  // namespace internal
}  // namespace sluice

#endif  // SLUICE_RUNTIME_REF_H_
