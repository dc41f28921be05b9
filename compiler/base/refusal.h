// How the compiler gives up.
//
// Nearly every line of a reader or a lowering can meet bad input, so inside
// the compiler that is an exception. CompileStableHlo turns it into a status.

#ifndef SLUICE_COMPILER_BASE_REFUSAL_H_
#define SLUICE_COMPILER_BASE_REFUSAL_H_

#include <cstdint>
#include <stdexcept>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sluice::compiler {

class Refusal : public std::runtime_error {
 public:
  Refusal(absl::StatusCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  explicit Refusal(const absl::Status& status)
      : Refusal(status.code(), std::string(status.message())) {}

  absl::StatusCode code() const { return code_; }

 private:
  absl::StatusCode code_;
};

// The input breaks StableHLO's rules, or the bytecode's.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Malformed(const Parts&... parts) {
  throw Refusal(absl::StatusCode::kInvalidArgument, absl::StrCat(parts...));
}

// The input is valid, but beyond this compiler.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Unsupported(const Parts&... parts) {
  throw Refusal(absl::StatusCode::kUnimplemented, absl::StrCat(parts...));
}

inline void Require(bool condition, const char* otherwise) {
  if (!condition) Malformed(otherwise);
}

// No size, stride or index is larger, so a few of them can be added safely.
inline constexpr int64_t kLargestSize = int64_t{1} << 48;

// Multiplies, and refuses a product beyond kLargestSize.
inline int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  Require(!__builtin_mul_overflow(a, b, &product) && product <= kLargestSize &&
              product >= -kLargestSize,
          "a size is too large");
  return product;
}

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_BASE_REFUSAL_H_
