// What kernels need on a GPU.

#define FUNCTION static __device__ __forceinline__

// An array stays in registers only if the loops that index it are unrolled.
#define VECTOR_LOOP _Pragma("unroll")
#define SHORT_LOOP VECTOR_LOOP
#define LEVEL_LOOP VECTOR_LOOP
#define ALIGNED
#define SETTLE(totals)

template <typename T>
FUNCTION T Select(bool which, T a, T b) {
  return which ? a : b;
}

FUNCTION int OnesIn(u64 x) { return __popcll(x); }
FUNCTION int ZerosBefore(u64 x) { return __clzll(x); }

// The instruction behind expf is sure to give 1 only for zero itself.
FUNCTION f32 Exp(f32 x) { return fabsf(x) < 0x1p-25f ? 1.0f : expf(x); }
FUNCTION f32 Expm1(f32 x) { return expm1f(x); }
FUNCTION f32 Log(f32 x) { return logf(x); }
FUNCTION f32 Log1p(f32 x) { return log1pf(x); }
FUNCTION f32 Tanh(f32 x) { return tanhf(x); }

FUNCTION f32 Power(f32 x, f32 y) { return powf(x, y); }

// CUDA's pow may miss by two units, even for 3 to the power 1. So a power that
// roots and products give without rounding is made from those.
FUNCTION f64 Power(f64 x, f64 y) {
  f64 base = x;
  f64 count = fabs(y);
  bool is_exact = count < 2048 && 32 * count == rint(32 * count);
  const auto product = [&](f64 a, f64 b) {
    // Below this, what a product loses could itself underflow.
    is_exact &= fma(a, b, -(a * b)) == 0 && fabs(a * b) > 0x1p-900;
    return a * b;
  };
  for (; is_exact && count != rint(count); count *= 2) {
    const f64 root = sqrt(base);
    const f64 square = product(root, root);
    is_exact &= square == base;
    base = root;
  }
  f64 power = 1;
  for (int bits = is_exact ? int(count) : 0; is_exact && bits > 0; bits >>= 1) {
    if (bits & 1) power = product(power, base);
    if (bits > 1) base = product(base, base);
  }
  if (is_exact && y < 0) {
    const f64 one = product(1 / power, power);
    is_exact &= one == 1;
    power = 1 / power;
  }
  return is_exact ? power : pow(x, y);
}
