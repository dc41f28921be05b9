#include "sluice/kernels/emulator/tokens.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace sluice::code {
namespace {

bool IsInWord(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80) != 0;
}

// Each of these returns the length of the token that starts `text`.

size_t QuotedLength(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') {
    end += text[end] == '\\' ? 2 : 1;
  }
  return std::min(end + 1, text.size());
}

size_t RawStringLength(std::string_view text) {
  const std::string close =
      absl::StrCat(")", text.substr(1, text.find('(') - 1), "\"");
  const size_t end = text.find(close);
  return end == std::string_view::npos ? text.size() : end + close.size();
}

size_t TokenLength(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return QuotedLength(text);
  if (!IsInWord(text[0])) return 1;
  const bool number = absl::ascii_isdigit(text[0]);
  size_t end = 1;
  while (end < text.size() &&
         (IsInWord(text[end]) || (number && text[end] == '\''))) {
    ++end;
  }
  const bool raw = text[end - 1] == 'R' && text.substr(end).starts_with('"');
  return raw ? end + RawStringLength(text.substr(end)) : end;
}

}  // namespace

std::vector<std::string_view> Tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    size_t length = 1;
    if (text[0] == '#') {
      length = std::min(text.find('\n'), text.size());
    } else if (!absl::ascii_isspace(text[0])) {
      length = TokenLength(text);
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return tokens;
}

bool IsWord(std::string_view token) {
  return !token.empty() && !absl::ascii_isdigit(token[0]) &&
         std::ranges::all_of(token, IsInWord);
}

}  // namespace sluice::code
