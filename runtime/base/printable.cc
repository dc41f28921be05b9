#include "sluice/runtime/base/printable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sluice::internal {
namespace {

bool IsPrintable(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 6> kExcluded = {{
      {0x00, 0x1f},
      {0x7f, 0x9f},
      {0x2028, 0x202e},  // Line separators, and changes of direction.
      {0x2066, 0x2069},  // More changes of direction.
      {0xd800, 0xdfff},  // Surrogates.
      {0xfffe, 0xffff},
  }};
  return code <= 0x10ffff &&
         std::ranges::none_of(kExcluded, [code](const auto& range) {
           return code >= range.first && code <= range.second;
         });
}

// The length of the printable character that `text` starts with, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return IsPrintable(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 3> kSmallest = {0x80, 0x800, 0x10000};
  return code >= kSmallest[length - 2] && IsPrintable(code) ? length : 0;
}

}  // namespace

std::string Printable(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const size_t length = PrintableLength(name);
    if (length > 0) {
      text += name.substr(0, length);
    } else {
      absl::StrAppend(&text, "\\x", absl::Hex(name.front(), absl::kZeroPad2));
    }
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

}  // namespace sluice::internal
