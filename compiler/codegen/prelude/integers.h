// Functions of integers and of pred. None has undefined behaviour.
//
// An integer of 2 or 4 bits is held in a byte, so some are told the width.

template <typename T>
FUNCTION bool Equal(T a, T b) {
  return a == b;
}
template <typename T>
FUNCTION bool Less(T a, T b) {
  return a < b;
}
template <typename T>
FUNCTION bool LessOrEqual(T a, T b) {
  return a <= b;
}

#define ON_INTEGERS        \
  template <IntegerType T> \
  FUNCTION T

ON_INTEGERS Add(T a, T b) { return T(Word<T>(a) + Word<T>(b)); }
ON_INTEGERS Subtract(T a, T b) { return T(Word<T>(a) - Word<T>(b)); }
ON_INTEGERS Multiply(T a, T b) { return T(Word<T>(a) * Word<T>(b)); }
ON_INTEGERS Negate(T x) { return Subtract(T(0), x); }
ON_INTEGERS Abs(T x) { return x < T(0) ? Negate(x) : x; }
ON_INTEGERS Sign(T x) { return T((x > T(0)) - (x < T(0))); }
ON_INTEGERS Maximum(T a, T b) { return a < b ? b : a; }
ON_INTEGERS Minimum(T a, T b) { return b < a ? b : a; }
ON_INTEGERS And(T a, T b) { return a & b; }
ON_INTEGERS Or(T a, T b) { return a | b; }
ON_INTEGERS Xor(T a, T b) { return a ^ b; }
ON_INTEGERS Not(T x) { return ~x; }
FUNCTION bool Not(bool x) { return !x; }

ON_INTEGERS Divide(T a, T b) {
  if (b == 0) return T(-1);
  return kIsSigned<T> && b == T(-1) ? Negate(a) : T(a / b);
}

ON_INTEGERS Remainder(T a, T b) {
  if (b == 0) return a;
  return kIsSigned<T> && b == T(-1) ? T(0) : T(a % b);
}

ON_INTEGERS Power(T base, T exponent) {
  if (exponent < T(0) && base != 1 && base != T(-1)) return 0;
  T power = 1;
  for (Word<T> bits = exponent; bits != 0; bits >>= 1) {
    if (bits & 1) power = Multiply(power, base);
    base = Multiply(base, base);
  }
  return power;
}

// The low `bits` of x, alone.
template <typename T>
FUNCTION Word<T> LowBits(T x, int bits) {
  return Word<T>(x) & ~Word<T>(0) >> (8 * sizeof(Word<T>) - bits);
}

ON_INTEGERS ShiftLeft(T x, T by, int bits) {
  return Word<T>(by) < Word<T>(bits) ? T(Word<T>(x) << by) : T(0);
}

ON_INTEGERS ShiftRight(T x, T by, int bits) {
  return Word<T>(by) < Word<T>(bits) ? T(LowBits(x, bits) >> by) : T(0);
}

ON_INTEGERS ShiftSignIn(T x, T by, int bits) {
  const Word<T> sign = -(LowBits(x, bits) >> (bits - 1));
  return T(Word<T>(ShiftRight(T(x ^ sign), by, bits)) ^ sign);
}

ON_INTEGERS CountOnes(T x, int bits) { return OnesIn(LowBits(x, bits)); }

ON_INTEGERS LeadingZeros(T x, int bits) {
  return ZerosBefore(LowBits(x, bits)) - (64 - bits);
}

// These bring a byte back into the range of `bits`.

ON_INTEGERS Wrap(T x, int bits) {
  return T(u32(x) << (8 - bits)) >> (8 - bits);
}

ON_INTEGERS Saturate(T x, int bits) {
  const T most = (1 << (bits - kIsSigned<T>)) - 1;
  return Maximum(Minimum(x, most), kIsSigned<T> ? Not(most) : T(0));
}

// For the offsets of gathers and scatters.

template <IntegerType T>
FUNCTION bool IsWithin(T offset, s64 most) {
  return u64(offset) <= u64(most);
}

template <IntegerType T, IntegerType Most>
FUNCTION Most ClampOffset(T offset, Most most) {
  using Both = decltype(Word<T>(0) + Word<Most>(0));
  return offset < T(0) ? 0 : Most(Minimum(Both(offset), Both(most)));
}

// Shares `items` evenly among `blocks`, and returns the first item of `block`.
FUNCTION s64 Share(u64 block, u64 items, u64 blocks) {
  return items / blocks * block + items % blocks * block / blocks;
}
