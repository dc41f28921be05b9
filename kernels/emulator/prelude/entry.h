// Turns a kernel into the loop and the signature that block_abi.h asks for.

namespace sluice_cuda {

template <typename T>
struct Parameter {
  static constexpr bool kIsInteger = __is_enum(T) || requires(T x) {
    x % 2;
    requires !__is_class(T);
  };
  // Any type of two bytes may stand for a float of 16 bits.
  static constexpr char kLetter = sizeof(T) == 2         ? '2'
                                  : __is_same(T, bool)   ? 'b'
                                  : __is_same(T, float)  ? 'f'
                                  : __is_same(T, double) ? 'd'
                                  : kIsInteger && sizeof(T) <= 8
                                      ? '0' + sizeof(T)
                                      : '?';
  SLUICE_INLINE T Load(void* argument) { return *static_cast<T*>(argument); }
};

template <typename T>
struct Parameter<T*> {
  static constexpr char kLetter = 'p';
  SLUICE_INLINE T* Load(void* argument) { return static_cast<T*>(argument); }
};

template <int... kIndices>
struct Indices {};

template <int kCount, int... kIndices>
struct CountTo : CountTo<kCount - 1, kCount - 1, kIndices...> {};

template <int... kIndices>
struct CountTo<0, kIndices...> {
  using Type = Indices<kIndices...>;
};

template <typename Numbers, typename... Types>
struct Entry;

template <int... kIndices, typename... Types>
struct Entry<Indices<kIndices...>, Types...> {
  static constexpr char kSignature[] = {Parameter<Types>::kLetter..., '\0'};

  // A loop vectorises only if the compiler can tell that its indices do not
  // wrap. So for a kernel that keeps its place in the grid in an `int`, the
  // loop counts in that.
  template <void (*kKernel)(Types...), bool kHasIntIndex>
  SLUICE_INLINE void Loop(unsigned x, unsigned end, Types... values) {
    // The compiler drops the flag from a kernel that never sets it.
    has_met = false;
    if constexpr (kHasIntIndex) {
      const unsigned first = blockIdx.x * blockDim.x;
      for (int place = first + x; x < end && !has_met; ++x, ++place) {
        threadIdx.x = place - first;
        kKernel(values...);
      }
    } else {
      for (; x < end && !has_met; ++x) {
        threadIdx.x = x;
        kKernel(values...);
      }
    }
  }

  template <void (*kKernel)(Types...), bool kHasIntIndex>
  static void Run(Block* now, Index first, unsigned end) {
    block = now;
    gridDim = {now->grid.x, now->grid.y, now->grid.z};
    blockDim = {now->size.x, now->size.y, now->size.z};
    blockIdx = {now->index.x, now->index.y, now->index.z};
    threadIdx = {first.x, first.y, first.z};
    Loop<kKernel, kHasIntIndex>(
        first.x, end, Parameter<Types>::Load(now->arguments[kIndices])...);
  }
};

template <typename... Types>
Entry<typename CountTo<sizeof...(Types)>::Type, Types...> EntryOf(
    void (*)(Types...));

}  // namespace sluice_cuda
