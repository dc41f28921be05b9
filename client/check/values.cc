#include "sluice/client/check/values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <random>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/element_type.h"

namespace sluice::check {
namespace {

static_assert(std::endian::native == std::endian::little);

struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;
  // As a share of a value's magnitude plus the mean magnitude in its array.
  // The mean allows for sums that cancel.
  double tolerance;
  bool has_infinity = true;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  int bytes() const { return (1 + exponent_bits + mantissa_bits) / 8; }
  uint64_t mantissa_mask() const { return (uint64_t{1} << mantissa_bits) - 1; }

  double Decode(uint64_t bits) const {
    const int all_ones = (1 << exponent_bits) - 1;
    const int exponent = static_cast<int>(bits >> mantissa_bits) & all_ones;
    const uint64_t mantissa = bits & mantissa_mask();
    double magnitude =
        std::ldexp(mantissa + (exponent > 0 ? mantissa_mask() + 1 : 0),
                   std::max(exponent, 1) - bias() - mantissa_bits);
    if (exponent == all_ones && (has_infinity || mantissa == mantissa_mask())) {
      magnitude = mantissa == 0 ? std::numeric_limits<double>::infinity()
                                : std::numeric_limits<double>::quiet_NaN();
    }
    return bits >> (exponent_bits + mantissa_bits) ? -magnitude : magnitude;
  }

  uint64_t Generate(uint64_t random) const {
    const uint64_t sign = random >> 63;
    const uint64_t exponent = bias() - 1 - ((random >> 61) & 3);
    return (sign << exponent_bits | exponent) << mantissa_bits |
           (random & mantissa_mask());
  }
};

// A complex number is two floats.
std::optional<FloatFormat> FormatOf(ElementType type) {
  using enum ElementType;
  if (type == kF8E4M3FN) return FloatFormat{4, 3, 0.125, false};
  if (type == kF8E5M2) return FloatFormat{5, 2, 0.25};
  if (type == kF16) return FloatFormat{5, 10, 2e-3};
  if (type == kBF16) return FloatFormat{8, 7, 2e-2};
  if (type == kF32 || type == kC64) return FloatFormat{8, 23, 1e-4};
  if (type == kF64 || type == kC128) return FloatFormat{11, 52, 1e-11};
  return std::nullopt;
}

// The integers, or the real floats, that an array is made of.
class Numbers {
 public:
  explicit Numbers(const Literal& literal)
      : literal_(literal),
        type_(literal.shape().element_type()),
        format_(FormatOf(type_)),
        width_(format_ ? format_->bytes() : HostByteWidth(type_)) {}

  size_t size() const { return literal_.bytes().size() / width_; }

  bool AreClose(const Numbers& other, size_t i, double mean) const {
    if (Bits(i) == other.Bits(i)) return true;
    if (!format_) return false;
    const double a = Real(i);
    const double b = other.Real(i);
    if (!std::isfinite(a) || !std::isfinite(b)) {
      return std::isnan(a) && std::isnan(b);
    }
    return std::abs(a - b) <=
           format_->tolerance * std::abs(a) + format_->tolerance * mean;
  }

  double MeanMagnitude() const {
    double mean = 0;
    for (size_t i = 0; format_ && i < size(); ++i) {
      if (std::isfinite(Real(i))) mean += std::abs(Real(i)) / size();
    }
    return mean;
  }

  std::string Text(size_t i) const {
    if (format_) return absl::StrFormat("%.*g", width_ * 2 + 1, Real(i));
    if (!ElementTypeName(type_).starts_with('s')) return absl::StrCat(Bits(i));
    const int unused = 64 - 8 * width_;
    return absl::StrCat(static_cast<int64_t>(Bits(i) << unused) >> unused);
  }

  // The index of the element that holds number `i`, such as "[1,2]".
  std::string Position(size_t i) const {
    const auto dimensions = literal_.shape().dimensions();
    Dimensions index(dimensions.size());
    size_t rest = i * width_ / HostByteWidth(type_);
    for (size_t d = index.size(); d-- > 0; rest /= dimensions[d]) {
      index[d] = rest % dimensions[d];
    }
    return absl::StrCat("[", absl::StrJoin(index, ","), "]");
  }

 private:
  uint64_t Bits(size_t i) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &literal_.bytes()[i * width_], width_);
    return bits;
  }
  double Real(size_t i) const { return format_->Decode(Bits(i)); }

  const Literal& literal_;
  const ElementType type_;
  const std::optional<FloatFormat> format_;
  const int width_;
};

uint64_t GenerateInteger(ElementType type, uint64_t random) {
  const bool one_bit = type == ElementType::kPred || type == ElementType::kS2;
  return one_bit ? random % 2 : 1 + random % 3;
}

}  // namespace

absl::StatusOr<Literal> GenerateValues(const Shape& shape, uint64_t seed) {
  const ElementType type = shape.element_type();
  SLUICE_ASSIGN_OR_RETURN(Literal literal,
                          Literal::Create({type, shape.dimensions()}));
  const std::optional<FloatFormat> format = FormatOf(type);
  const size_t width = format ? format->bytes() : HostByteWidth(type);
  const auto bytes = literal.mutable_bytes();
  std::mt19937_64 random(seed);
  for (size_t offset = 0; offset < bytes.size(); offset += width) {
    const uint64_t bits =
        format ? format->Generate(random()) : GenerateInteger(type, random());
    std::memcpy(&bytes[offset], &bits, width);
  }
  return literal;
}

absl::StatusOr<Literal> GenerateInput(const Program& program, size_t index) {
  const Program::Port& port = program.parameters()[index];
  absl::StatusOr<Literal> values = GenerateValues(port.shape, /*seed=*/index);
  SLUICE_RETURN_IF_ERROR(
      internal::InContext(values.status(), "parameter '", port.name, "'"));
  return values;
}

std::optional<std::string> DescribeDifference(const Literal& simulated,
                                              const Literal& cpu) {
  if (simulated == cpu) return std::nullopt;
  if (simulated.shape() != cpu.shape()) {
    return absl::StrCat("it is ", simulated.shape(), " on the simulator and ",
                        cpu.shape(), " on the CPU");
  }
  const Numbers actual(simulated);
  const Numbers expected(cpu);
  const double mean = expected.MeanMagnitude();
  size_t first = 0;
  size_t count = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected.AreClose(actual, i, mean) && count++ == 0) first = i;
  }
  if (count == 0) return std::nullopt;
  return absl::StrCat("it differs in ", count, " of ", expected.size(),
                      " values; at ", expected.Position(first), " it is ",
                      actual.Text(first), " on the simulator and ",
                      expected.Text(first), " on the CPU");
}

}  // namespace sluice::check
