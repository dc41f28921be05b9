#include "sluice/thunks/kinds/launch_arguments.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/element_type.h"
#include "sluice/runtime/ops/number_codecs.h"

namespace sluice::internal {
namespace {

using Extent = std::array<int64_t, 3>;

constexpr Extent kMaxGrid = {0x7fffffff, 65535, 65535};
constexpr Extent kMaxBlock = {1024, 1024, 64};

absl::StatusOr<Extent> ReadExtent(
    const google::protobuf::RepeatedField<int64_t>& sizes, const Extent& limits,
    std::string_view what) {
  if (sizes.size() > 3) {
    return InvalidArgument("the ", what, " has ", sizes.size(),
                           " dimensions, and may have three");
  }
  Extent extent = {1, 1, 1};
  for (int i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 1 || sizes[i] > limits[i]) {
      return InvalidArgument("the ", what, "'s size in ",
                             std::string_view("xyz").substr(i, 1), " is ",
                             sizes[i], ", which is not from 1 to ", limits[i]);
    }
    extent[i] = sizes[i];
  }
  return extent;
}

absl::StatusOr<uint64_t> RealBits(ElementType type, const ScalarProto& value) {
  const double real =
      value.has_real() ? value.real() : static_cast<double>(value.integer());
  if (type == ElementType::kF64) return std::bit_cast<uint64_t>(real);
  const auto narrow = static_cast<float>(real);
  uint64_t bits = std::bit_cast<uint32_t>(narrow);
  float rounded = narrow;
  if (type == ElementType::kF16) {
    bits = F16Codec::Narrow(narrow);
    rounded = F16Codec::Widen(static_cast<uint16_t>(bits));
  } else if (type == ElementType::kBF16) {
    bits = Bf16Codec::Narrow(narrow);
    rounded = Bf16Codec::Widen(static_cast<uint16_t>(bits));
  }
  if (std::isinf(rounded) && !std::isinf(real)) {
    return InvalidArgument(real, " is out of the range of ",
                           ElementTypeName(type));
  }
  return bits;
}

absl::StatusOr<uint64_t> IntegerBits(ElementType type,
                                     const ScalarProto& value) {
  const std::string_view name = ElementTypeName(type);
  if (value.has_real()) {
    return InvalidArgument("a scalar of type ", name, " needs an integer");
  }
  const int64_t integer = value.integer();
  const int bits = type == ElementType::kPred ? 1 : BitWidth(type);
  const int64_t excess = bits == 64 ? 0
                         : name.starts_with('s')
                             ? ((integer >> (bits - 1)) + 1) >> 1
                             : integer >> bits;
  if (excess != 0) {
    return InvalidArgument(integer, " is out of the range of ", name);
  }
  return static_cast<uint64_t>(integer);
}

}  // namespace

absl::StatusOr<LaunchParameter> ReadLaunchScalar(
    const LaunchArgumentProto::Typed& proto) {
  static_assert(std::endian::native == std::endian::little);
  using enum ElementType;
  LaunchParameter scalar;
  SLUICE_ASSIGN_OR_RETURN(scalar.type, ParseElementType(proto.type()));
  scalar.size = HostByteWidth(scalar.type);
  const ElementType type = scalar.type;
  if (type == kF16 || type == kBF16 || type == kF32 || type == kF64) {
    SLUICE_ASSIGN_OR_RETURN(scalar.bits, RealBits(type, proto.value()));
  } else if (type == kPred || (type >= kS8 && type <= kS64) ||
             (type >= kU8 && type <= kU64)) {
    SLUICE_ASSIGN_OR_RETURN(scalar.bits, IntegerBits(type, proto.value()));
  } else {
    return InvalidArgument(
        "a scalar is a pred, a float of 16 to 64 bits or an ",
        "integer of 8 to 64 bits, not ", proto.type());
  }
  return scalar;
}

absl::Status ReadLaunchSizes(const LaunchThunkProto& proto,
                             LaunchConfig& config) {
  SLUICE_ASSIGN_OR_RETURN(config.grid,
                          ReadExtent(proto.grid(), kMaxGrid, "grid"));
  SLUICE_ASSIGN_OR_RETURN(config.block,
                          ReadExtent(proto.block(), kMaxBlock, "block"));
  if (config.block_threads() > LaunchConfig::kMaxBlockThreads) {
    return InvalidArgument("the block has ", config.block_threads(),
                           " threads, and may have ",
                           LaunchConfig::kMaxBlockThreads);
  }
  config.shared_bytes = proto.shared_bytes();
  if (config.shared_bytes < 0 ||
      config.shared_bytes > LaunchConfig::kMaxSharedBytes) {
    return InvalidArgument("shared_bytes is ", config.shared_bytes,
                           ", which is not from 0 to ",
                           LaunchConfig::kMaxSharedBytes);
  }
  config.cost = proto.cost();
  if (!std::isfinite(config.cost) || config.cost < 0) {
    return InvalidArgument("the cost is ", config.cost,
                           ", which is negative or not finite");
  }
  return absl::OkStatus();
}

}  // namespace sluice::internal
