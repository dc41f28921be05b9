// Neighbouring elements that a thread of a GPU loads or stores at once.

template <int kBytes>
struct BitsOfSize {
  using Type = uint4;
};
template <>
struct BitsOfSize<8> {
  using Type = uint2;
};
template <>
struct BitsOfSize<4> {
  using Type = u32;
};
template <>
struct BitsOfSize<2> {
  using Type = u16;
};

// The elements stay packed, so that narrow ones share registers. An address
// must be a multiple of the vector's size, or of 16 if that is less. Only the
// end of an array has a `count` below kWidth.
template <typename T, int kWidth>
struct Vector {
  using Bits = typename BitsOfSize<sizeof(T) * kWidth>::Type;
  static constexpr int kPieces = sizeof(T) * kWidth / sizeof(Bits);

  __device__ __forceinline__ T Get(int lane) const {
    T x;
    memcpy(&x, reinterpret_cast<const char*>(pieces) + lane * sizeof(T),
           sizeof(T));
    return x;
  }

  __device__ __forceinline__ void Set(int lane, T x) {
    memcpy(reinterpret_cast<char*>(pieces) + lane * sizeof(T), &x, sizeof(T));
  }

  __device__ __forceinline__ void Load(const T* from, int count = kWidth) {
    if (count == kWidth) {
      VECTOR_LOOP
      for (int i = 0; i < kPieces; ++i)
        pieces[i] = reinterpret_cast<const Bits*>(from)[i];
      return;
    }
    VECTOR_LOOP
    for (int lane = 0; lane < kWidth - 1; ++lane) {
      if (lane < count) Set(lane, from[lane]);
    }
  }

  static __device__ __forceinline__ void Store(T* to, const T (&values)[kWidth],
                                               int count = kWidth) {
    if (count == kWidth) {
      Vector vector;
      memcpy(vector.pieces, values, sizeof(values));
      VECTOR_LOOP
      for (int i = 0; i < kPieces; ++i)
        reinterpret_cast<Bits*>(to)[i] = vector.pieces[i];
      return;
    }
    VECTOR_LOOP
    for (int lane = 0; lane < kWidth - 1; ++lane) {
      if (lane < count) to[lane] = values[lane];
    }
  }

  Bits pieces[kPieces];
};
