// CUDA's atomics. Blocks run on several host threads, so they are real ones.

namespace sluice_cuda {

// Keeps an argument from taking part in deduction.
template <typename T>
struct Exactly {
  using Type = T;
};

template <typename T, typename Change>
static inline T Update(T* address, Change change) {
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  for (T next = change(old); !__atomic_compare_exchange(
           address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
    next = change(old);
  }
  return old;
}

}  // namespace sluice_cuda

#define SLUICE_ATOMIC_AS(name, body)                                           \
  template <typename T>                                                        \
  static inline T name(T* address,                                             \
                       typename sluice_cuda::Exactly<T>::Type value) {         \
    return sluice_cuda::Update(address, [value](T old) -> T { return body; }); \
  }
#define SLUICE_ATOMIC(name, body)      \
  SLUICE_ATOMIC_AS(name, body)         \
  SLUICE_ATOMIC_AS(name##_block, body) \
  SLUICE_ATOMIC_AS(name##_system, body)

SLUICE_ATOMIC(atomicAdd, old + value)
SLUICE_ATOMIC(atomicSub, old - value)
SLUICE_ATOMIC(atomicExch, value)
SLUICE_ATOMIC(atomicMin, value < old ? value : old)
SLUICE_ATOMIC(atomicMax, value > old ? value : old)
SLUICE_ATOMIC(atomicAnd, (old & value))
SLUICE_ATOMIC(atomicOr, old | value)
SLUICE_ATOMIC(atomicXor, old ^ value)
SLUICE_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
SLUICE_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)

template <typename T>
static inline T atomicCAS(T* address,
                          typename sluice_cuda::Exactly<T>::Type expected,
                          typename sluice_cuda::Exactly<T>::Type value) {
  __atomic_compare_exchange_n(address, &expected, value, false,
                              __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
#define atomicCAS_block atomicCAS
#define atomicCAS_system atomicCAS
