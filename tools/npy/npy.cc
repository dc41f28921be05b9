#include "sluice/tools/npy/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/element_type.h"
#include "sluice/runtime/literal.h"
#include "sluice/runtime/shape.h"
#include "sluice/runtime/transpose/strided_copy.h"
#include "sluice/tools/npy/header.h"

namespace sluice::tools {
namespace {

using enum ElementType;
using internal::InvalidArgument;

constexpr bool kLittleEndian = std::endian::native == std::endian::little;
constexpr std::string_view kNativeOrder = kLittleEndian ? "<" : ">";
constexpr std::string_view kForeignOrder = kLittleEndian ? ">" : "<";

struct NpyType {
  ElementType type;
  std::string_view code;  // A descr without its byte order.
};

constexpr auto kNpyTypes = std::to_array<NpyType>({
    {kPred, "b1"},
    {kS8, "i1"},
    {kS16, "i2"},
    {kS32, "i4"},
    {kS64, "i8"},
    {kU8, "u1"},
    {kU16, "u2"},
    {kU32, "u4"},
    {kU64, "u8"},
    {kF16, "f2"},
    {kF32, "f4"},
    {kF64, "f8"},
    {kC64, "c8"},
    {kC128, "c16"},
});

absl::StatusOr<std::string_view> CodeOf(ElementType type) {
  const auto found = std::ranges::find(kNpyTypes, type, &NpyType::type);
  if (found != kNpyTypes.end()) return found->code;
  return InvalidArgument("a .npy file cannot hold ", ElementTypeName(type),
                         ", because NumPy has no such type");
}

// What a user would call the arrays of an unsupported type. Empty if unknown.
std::string_view FamilyOf(std::string_view code) {
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") {
    return "long double";
  }
  switch (code.empty() ? '\0' : code.front()) {
    case 'O':
      return "object";
    case 'S':
    case 'U':
      return "string";
    case 'M':
      return "datetime";
    case 'm':
      return "timedelta";
    case 'V':  // Also how types that NumPy lacks, such as bfloat16, are saved.
      return "void";
    default:
      return "";
  }
}

absl::StatusOr<ElementType> TypeOf(std::string_view descr) {
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto found = std::ranges::find(kNpyTypes, code, &NpyType::code);
  if (found != kNpyTypes.end()) return found->type;
  if (const std::string_view family = FamilyOf(code); !family.empty()) {
    return InvalidArgument(family, " arrays are not supported (the dtype is ",
                           Excerpt(descr), ")");
  }
  return InvalidArgument("the .npy header has the unknown dtype ",
                         Excerpt(descr));
}

Shape RowMajor(const Shape& shape) {
  return {shape.element_type(), shape.dimensions()};
}

Shape ColumnMajor(const Shape& shape) {
  std::vector<int> order(shape.rank());
  std::iota(order.begin(), order.end(), 0);
  return shape.WithLayout({.minor_to_major = order});
}

void CopyToRowMajor(const Shape& shape, const void* source, void* destination) {
  if (shape.element_count() == 0) return;
  const Dimensions from = shape.HostByteStrides();
  const Dimensions to = RowMajor(shape).HostByteStrides();
  internal::CopyStrided(
      {HostByteWidth(shape.element_type()), shape.dimensions(), from, to},
      source, destination, /*max_threads=*/1,
      [](int64_t count, absl::FunctionRef<void(int64_t)> body) {
        for (int64_t i = 0; i < count; ++i) body(i);
      });
}

template <size_t kWidth>
void ReverseEach(absl::Span<std::byte> bytes) {
  for (std::byte* word = bytes.begin(); word != bytes.end(); word += kWidth) {
    std::reverse(word, word + kWidth);
  }
}

// The two halves of a complex number keep their places.
void SwapByteOrder(ElementType type, absl::Span<std::byte> bytes) {
  const bool complex = type == kC64 || type == kC128;
  const int width = HostByteWidth(type) / (complex ? 2 : 1);
  if (width == 2) ReverseEach<2>(bytes);
  if (width == 4) ReverseEach<4>(bytes);
  if (width == 8) ReverseEach<8>(bytes);
}

}  // namespace

absl::StatusOr<Literal> ParseNpy(std::string_view bytes) {
  SLUICE_ASSIGN_OR_RETURN(const NpyHeader header, ConsumeNpyHeader(bytes));
  SLUICE_ASSIGN_OR_RETURN(const ElementType type, TypeOf(header.descr));
  const Shape shape(type, header.dimensions);
  SLUICE_RETURN_IF_ERROR(shape.Validate());
  if (const size_t size = shape.host_byte_size(); bytes.size() != size) {
    return InvalidArgument("the .npy data is ",
                           bytes.size() < size ? "truncated" : "too long", ": ",
                           shape, " takes ", size, " bytes, but ", bytes.size(),
                           " follow the header");
  }

  SLUICE_ASSIGN_OR_RETURN(Literal literal, Literal::Uninitialized(shape));
  const absl::Span<std::byte> data = literal.mutable_bytes();
  CopyToRowMajor(header.fortran_order ? ColumnMajor(shape) : shape,
                 bytes.data(), data.data());
  if (header.descr.starts_with(kForeignOrder)) SwapByteOrder(type, data);
  if (type == kPred) {
    // NumPy takes any non-zero byte as true, and saves it unchanged.
    for (std::byte& value : data) value = std::min(value, std::byte{1});
  }
  return literal;
}

absl::StatusOr<std::string> SerializeNpy(const Literal& literal) {
  const Shape& shape = literal.shape();
  const ElementType type = shape.element_type();
  SLUICE_ASSIGN_OR_RETURN(const std::string_view code, CodeOf(type));
  std::string file = FormatNpyHeader(
      absl::StrCat(HostByteWidth(type) == 1 ? "|" : kNativeOrder, code), shape);
  const size_t data_at = file.size();
  file.resize(data_at + literal.bytes().size());
  CopyToRowMajor(shape, literal.bytes().data(), file.data() + data_at);
  return file;
}

absl::Status CheckNpyType(ElementType type) { return CodeOf(type).status(); }

}  // namespace sluice::tools
