#include "sluice/gpu/sim/ptx/syntax/tokens.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

// An error shows no more than this of a token.
constexpr size_t kShownLength = 60;

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '$';
}

}  // namespace

Token Tokens::Next() {
  using enum Token::Kind;
  SkipSpace();
  Token::Kind kind = kSymbol;
  size_t length = 1;
  const char first = rest_.empty() ? ' ' : rest_[0];
  const char second = rest_.size() < 2 ? ' ' : rest_[1];
  if (rest_.empty()) {
    kind = kEnd;
    length = 0;
  } else if (absl::ascii_isdigit(first) ||
             (first == '.' && absl::ascii_isdigit(second))) {
    kind = kNumber;
    length = EndOfNumber();
  } else if (IsNameCharacter(first) ||
             (first == '%' && IsNameCharacter(second))) {
    kind = kWord;
    length = EndOfWord(1, /*with_dots=*/true);
  } else if (first == '.') {
    kind = kDirective;
    length = EndOfWord(1, /*with_dots=*/false);
  } else if (first == '"') {
    kind = kString;
    length = EndOfString();
  } else if ((first == '<' || first == '>') && second == first) {
    length = 2;
  }
  const Token token = {kind, rest_.substr(0, length), line_};
  rest_.remove_prefix(length);
  return std::exchange(next_, token);
}

bool Tokens::Take(std::string_view text) {
  if (!At(text)) return false;
  Next();
  return true;
}

void Tokens::Expect(std::string_view text) {
  if (!Take(text)) RefuseNext(absl::StrCat("'", text, "'"));
}

std::string_view Tokens::Expect(Token::Kind kind, std::string_view what) {
  if (!At(kind)) RefuseNext(what);
  return Next().text;
}

std::string_view Tokens::SkipBlock() {
  const Token open = next_;
  Expect("{");
  for (int depth = 1;;) {
    const Token token = Next();
    if (token.kind == Token::Kind::kEnd) {
      RefuseAsInvalid(open.line, "this '{' is never closed");
    }
    if (token.text == "{") ++depth;
    if (token.text == "}" && --depth == 0) {
      return {open.text.end(), token.text.begin()};
    }
  }
}

void Tokens::RefuseNext(std::string_view expected) const {
  if (At(Token::Kind::kEnd)) {
    RefuseAsInvalid(line(), "expected ", expected, ", but nothing follows");
  }
  RefuseAsInvalid(line(), "expected ", expected, ", but found '",
                  absl::CHexEscape(next_.text.substr(0, kShownLength)), "'");
}

void Tokens::SkipSpace() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_[0] == '\n') {
      ++line_;
    } else if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = rest_.find("*/", 2);
      if (length == std::string_view::npos) {
        RefuseAsInvalid(line_, "this comment is never closed");
      }
      length += 2;
      line_ += std::ranges::count(rest_.substr(0, length), '\n');
    } else if (!absl::ascii_isspace(rest_[0])) {
      return;
    }
    rest_.remove_prefix(length);
  }
}

// Modifiers such as ".shared::cta" have pairs of colons.
size_t Tokens::EndOfWord(size_t from, bool with_dots) const {
  size_t end = from;
  while (end < rest_.size()) {
    if (IsNameCharacter(rest_[end]) || (with_dots && rest_[end] == '.')) {
      ++end;
    } else if (rest_.substr(end).starts_with("::")) {
      end += 2;
    } else {
      break;
    }
  }
  return end;
}

size_t Tokens::EndOfNumber() const {
  const size_t end = EndOfWord(1, /*with_dots=*/true);
  const bool is_decimal =
      rest_.substr(0, end - 1).find_first_not_of("0123456789.") ==
      std::string_view::npos;
  const bool has_signed_exponent =
      is_decimal && absl::ascii_tolower(rest_[end - 1]) == 'e' &&
      end < rest_.size() && (rest_[end] == '-' || rest_[end] == '+');
  return has_signed_exponent ? EndOfWord(end + 1, /*with_dots=*/false) : end;
}

size_t Tokens::EndOfString() const {
  for (size_t i = 1; i < rest_.size() && rest_[i] != '\n'; ++i) {
    if (rest_[i] == '"') return i + 1;
    if (rest_[i] == '\\') ++i;
  }
  RefuseAsInvalid(line_, "this string is never closed");
}

}  // namespace sluice::sim::ptx
