#include "sluice/tools/npy/header.h"

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/shape.h"

namespace sluice::tools {
namespace {

using internal::InvalidArgument;

constexpr std::string_view kMagic = "\x93NUMPY";

// Reads the part of Python's syntax that NumPy's dictionaries use.
class DictionaryParser {
 public:
  explicit DictionaryParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<NpyHeader> Parse() && {
    if (!Take("{")) return Expected("'{'");
    while (!Take("}")) {
      SLUICE_RETURN_IF_ERROR(ParseEntry());
      if (!Take(",") && !Sees("}")) return Expected("',' or '}'");
    }
    SkipSpace();
    if (!rest_.empty()) return Expected("the end of the header");
    if (!descr_) return Missing("descr");
    if (!fortran_order_) return Missing("fortran_order");
    if (!dimensions_) return Missing("shape");
    return NpyHeader{std::string(*descr_), *fortran_order_,
                     *std::move(dimensions_)};
  }

 private:
  absl::Status ParseEntry() {
    SLUICE_ASSIGN_OR_RETURN(const std::string_view key, ParseString());
    if (!Take(":")) return Expected("':'");
    if (key == "descr" && !descr_) {
      if (Sees("[") || Sees("(")) {
        return InvalidArgument(
            "structured arrays are not supported; save each field by itself");
      }
      SLUICE_ASSIGN_OR_RETURN(descr_, ParseString());
    } else if (key == "fortran_order" && !fortran_order_) {
      fortran_order_ = Take("True");
      if (!*fortran_order_ && !Take("False")) return Expected("True or False");
    } else if (key == "shape" && !dimensions_) {
      SLUICE_ASSIGN_OR_RETURN(dimensions_, ParseDimensions());
    } else {
      return InvalidArgument("the .npy header has the unknown or repeated key ",
                             Excerpt(key));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string_view> ParseString() {
    if (Sees("u")) rest_.remove_prefix(1);  // Python 2's unicode strings.
    if (!Sees("'") && !Sees("\"")) return Expected("a quoted string");
    const size_t end = rest_.find(rest_.front(), 1);
    if (end == std::string_view::npos) return Expected("a closed string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::StatusOr<Dimensions> ParseDimensions() {
    if (!Take("(")) return Expected("a tuple of dimensions");
    Dimensions dimensions;
    while (!Take(")")) {
      if (dimensions.size() == Shape::kMaxRank) {
        return InvalidArgument("the .npy header has more than ",
                               Shape::kMaxRank, " dimensions");
      }
      int64_t size = 0;
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error == std::errc::invalid_argument) return Expected("a dimension");
      const std::string_view digits = rest_.substr(0, end - rest_.data());
      if (error != std::errc()) {
        return InvalidArgument("the .npy header has the dimension ",
                               Excerpt(digits), ", which is too large");
      }
      dimensions.push_back(size);
      rest_.remove_prefix(digits.size());
      Take("L");  // Python 2's long integers.
      if (!Take(",") && !Sees(")")) return Expected("',' or ')'");
    }
    return dimensions;
  }

  void SkipSpace() { rest_ = absl::StripLeadingAsciiWhitespace(rest_); }

  bool Sees(std::string_view token) {
    SkipSpace();
    return rest_.starts_with(token);
  }

  bool Take(std::string_view token) {
    SkipSpace();
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::Status Expected(std::string_view what) const {
    return InvalidArgument(
        "the .npy header is malformed: expected ", what, " at ",
        rest_.empty() ? "its end" : Excerpt(absl::StripAsciiWhitespace(rest_)));
  }

  static absl::Status Missing(std::string_view key) {
    return InvalidArgument("the .npy header has no '", key, "'");
  }

  std::string_view rest_;
  std::optional<std::string_view> descr_;
  std::optional<bool> fortran_order_;
  std::optional<Dimensions> dimensions_;
};

absl::Status CheckMagic(std::string_view bytes) {
  if (bytes.empty()) return InvalidArgument("not a .npy file: it is empty");
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) {
    return InvalidArgument(
        "not a .npy file but a zip archive, such as .npz; unzip it, or save "
        "each array with numpy.save");
  }
  if (bytes.starts_with(kMagic) || kMagic.starts_with(bytes)) {
    return absl::OkStatus();
  }
  return InvalidArgument("not a .npy file: it starts with ", Excerpt(bytes));
}

}  // namespace

absl::StatusOr<NpyHeader> ConsumeNpyHeader(std::string_view& bytes) {
  SLUICE_RETURN_IF_ERROR(CheckMagic(bytes));
  const auto truncated = [&] {
    return InvalidArgument("the .npy header is truncated: the file has only ",
                           bytes.size(), " bytes");
  };
  const auto byte = [&](size_t i) -> size_t {
    return static_cast<uint8_t>(bytes[i]);
  };

  constexpr size_t kLengthAt = kMagic.size() + 2;
  if (bytes.size() < kLengthAt) return truncated();
  const size_t major = byte(kLengthAt - 2);
  const size_t minor = byte(kLengthAt - 1);
  if (major < 1 || major > 3 || minor != 0) {
    return InvalidArgument(".npy format version ", major, ".", minor,
                           " is not supported, only 1.0, 2.0 and 3.0");
  }

  const size_t text_at = kLengthAt + (major == 1 ? 2 : 4);
  if (bytes.size() < text_at) return truncated();
  size_t length = 0;
  for (size_t i = text_at; i-- > kLengthAt;) length = length << 8 | byte(i);
  if (length > bytes.size() - text_at) return truncated();

  const std::string_view text = bytes.substr(text_at, length);
  bytes.remove_prefix(text_at + length);
  return DictionaryParser(text).Parse();
}

std::string FormatNpyHeader(std::string_view descr, const Shape& shape) {
  std::string text =
      absl::StrCat("{'descr': '", descr, "', 'fortran_order': False, ",
                   "'shape': (", absl::StrJoin(shape.dimensions(), ", "),
                   shape.rank() == 1 ? "," : "", "), }");
  // NumPy leaves room for the first dimension to grow in place, and aligns the
  // data.
  constexpr size_t kGrowthDigits = 21;
  constexpr size_t kAlignment = 64;
  if (shape.rank() > 0) {
    text.append(kGrowthDigits - absl::StrCat(shape.dimensions()[0]).size(),
                ' ');
  }
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(kAlignment - unpadded % kAlignment, ' ');
  text += '\n';

  std::string header(kMagic);
  header += {1, 0, static_cast<char>(text.size() & 0xff),
             static_cast<char>(text.size() >> 8)};
  return header + text;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 24;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace sluice::tools
