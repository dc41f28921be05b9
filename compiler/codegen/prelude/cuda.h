// What kernels need on a GPU.

#define FUNCTION static __device__ __forceinline__
#define VECTOR_LOOP
#define SHORT_LOOP

FUNCTION int OnesIn(u64 x) { return __popcll(x); }
FUNCTION int ZerosBefore(u64 x) { return __clzll(x); }

FUNCTION f32 Exp(f32 x) { return expf(x); }
FUNCTION f32 Expm1(f32 x) { return expm1f(x); }
FUNCTION f32 Log(f32 x) { return logf(x); }
FUNCTION f32 Log1p(f32 x) { return log1pf(x); }
FUNCTION f32 Tanh(f32 x) { return tanhf(x); }

// Returns the `x` of the thread `gap` lanes further on. All threads of the warp
// must call it.
template <typename T>
FUNCTION T FromLaterLane(T x, int gap) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &x, sizeof(x));
  for (u32& word : words) word = __shfl_down_sync(~0U, word, gap);
  memcpy(&x, words, sizeof(x));
  return x;
}
