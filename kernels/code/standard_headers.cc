#include "sluice/kernels/code/standard_headers.h"

#include <array>

namespace sluice::code {
namespace {

constexpr char kStdint[] = R"(#pragma once
#define SLUICE_INTEGERS(bits, type)                                    \
  typedef signed type int##bits##_t, int_least##bits##_t,              \
      int_fast##bits##_t;                                              \
  typedef unsigned type uint##bits##_t, uint_least##bits##_t,          \
      uint_fast##bits##_t;
SLUICE_INTEGERS(8, char)
SLUICE_INTEGERS(16, short)
SLUICE_INTEGERS(32, int)
SLUICE_INTEGERS(64, long long)
#undef SLUICE_INTEGERS
typedef int64_t intptr_t, intmax_t;
typedef uint64_t uintptr_t, uintmax_t;
#ifndef INT8_MAX
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX
#define INT8_C(x) x
#define INT16_C(x) x
#define INT32_C(x) x
#define INT64_C(x) x##LL
#define UINT8_C(x) x
#define UINT16_C(x) x
#define UINT32_C(x) x##U
#define UINT64_C(x) x##ULL
#endif
)";

constexpr char kCstdint[] = R"(#pragma once
#include <stdint.h>
namespace std {
#define SLUICE_INTEGERS(bits)                                           \
  using ::int##bits##_t, ::int_least##bits##_t, ::int_fast##bits##_t,   \
      ::uint##bits##_t, ::uint_least##bits##_t, ::uint_fast##bits##_t;
SLUICE_INTEGERS(8)
SLUICE_INTEGERS(16)
SLUICE_INTEGERS(32)
SLUICE_INTEGERS(64)
#undef SLUICE_INTEGERS
using ::intptr_t, ::intmax_t, ::uintptr_t, ::uintmax_t;
}
)";

}  // namespace

constinit const std::array<StandardHeader, 2> kStandardHeaders = {
    {{"stdint.h", kStdint}, {"cstdint", kCstdint}}};

}  // namespace sluice::code
