// Element types, by the names that programs use.
//
// The files of this folder are the prelude, the text that precedes generated
// kernels. The BUILD file gives their order, and puts runtime/numerics in
// front. They include nothing, which keeps compilation quick.

using sluice::internal::numerics::BitCast;

using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// An unsigned type that holds a T, and that arithmetic does not promote.
template <int kBytes>
struct WordOfSize {
  using Type = u32;
};
template <>
struct WordOfSize<8> {
  using Type = u64;
};
template <typename T>
using Word = typename WordOfSize<sizeof(T)>::Type;

template <typename T>
constexpr bool kIsReal = false;
template <>
constexpr bool kIsReal<f32> = true;
template <>
constexpr bool kIsReal<f64> = true;

template <typename T>
concept RealType = kIsReal<T>;
template <typename T>
concept IntegerType = requires(T x) { x % x; };

template <typename T>
constexpr bool kIsSigned = T(-1) < T(0);
