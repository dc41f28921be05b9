// Barriers, fences, and the operations of a warp.

namespace sluice_cuda {

static inline unsigned Thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// Other threads of the block run meanwhile, and set the same variables.
__attribute__((noinline, unused)) static unsigned long long Meet(
    Meeting meeting, unsigned group, unsigned detail,
    unsigned long long value) {
  const uint3 self = threadIdx;
  const Request request = {meeting, Thread(), group, detail, value};
  const unsigned long long result = block->meet(block, &request);
  threadIdx = self;
  has_met = true;
  return result;
}

static inline int Count(unsigned long long tally) { return tally & 0xffff; }
static inline int Any(unsigned long long tally) { return Count(tally) != 0; }
static inline int All(unsigned long long tally) {
  return Count(tally) == Count(tally >> 32);
}

template <typename T>
static inline unsigned long long BitsOf(T value) {
  static_assert(sizeof(T) <= 8, "a warp exchanges at most eight bytes");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <typename T>
static inline T Shuffle(unsigned mask, T value, unsigned source) {
  const auto bits = Meet(Meeting::kShuffle, mask, source, BitsOf(value));
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

static inline unsigned Lane() { return Thread() % warpSize; }

}  // namespace sluice_cuda

#define SLUICE_BARRIER(...)                                                    \
  ::sluice_cuda::Meet(::sluice_cuda::Meeting::kBarrier, __COUNTER__, __LINE__, \
                      (__VA_ARGS__) != 0)
#define __syncthreads() ((void)SLUICE_BARRIER(0))
#define __syncthreads_count(...) \
  ::sluice_cuda::Count(SLUICE_BARRIER(__VA_ARGS__))
#define __syncthreads_or(...) ::sluice_cuda::Any(SLUICE_BARRIER(__VA_ARGS__))
#define __syncthreads_and(...) ::sluice_cuda::All(SLUICE_BARRIER(__VA_ARGS__))

SLUICE_INLINE void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
SLUICE_INLINE void __threadfence_system() { __threadfence(); }
SLUICE_INLINE void __threadfence_block() {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return sluice_cuda::Meet(sluice_cuda::Meeting::kBallot, mask, 0,
                           predicate != 0);
}
static inline void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }
static inline int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
static inline int __all_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}

template <typename T>
static inline unsigned __match_any_sync(unsigned mask, T value) {
  return sluice_cuda::Meet(sluice_cuda::Meeting::kMatch, mask, 0,
                           sluice_cuda::BitsOf(value));
}

// `width` cuts the warp into groups. A lane keeps its own value if the source
// is outside its group, except that an exclusive-or may reach an earlier group.
template <typename T>
static inline T __shfl_sync(unsigned mask, T value, int source,
                            int width = warpSize) {
  const unsigned first = sluice_cuda::Lane() & -width;
  return sluice_cuda::Shuffle(mask, value, first | (source & (width - 1)));
}

template <typename T>
static inline T __shfl_up_sync(unsigned mask, T value, unsigned delta,
                               int width = warpSize) {
  const unsigned lane = sluice_cuda::Lane();
  const bool inside = (lane & (width - 1)) >= delta;
  return sluice_cuda::Shuffle(mask, value, inside ? lane - delta : lane);
}

template <typename T>
static inline T __shfl_down_sync(unsigned mask, T value, unsigned delta,
                                 int width = warpSize) {
  const unsigned lane = sluice_cuda::Lane();
  const bool inside = delta < width - (lane & (width - 1));
  return sluice_cuda::Shuffle(mask, value, inside ? lane + delta : lane);
}

template <typename T>
static inline T __shfl_xor_sync(unsigned mask, T value, int flip,
                                int width = warpSize) {
  const unsigned lane = sluice_cuda::Lane();
  const unsigned source = lane ^ (flip & (warpSize - 1));
  const bool inside = source <= (lane | (width - 1));
  return sluice_cuda::Shuffle(mask, value, inside ? source : lane);
}
