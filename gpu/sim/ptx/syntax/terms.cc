#include "sluice/gpu/sim/ptx/syntax/terms.h"

#include <bit>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

constexpr int kDeepestExpression = 64;

Term ReadNumber(Tokens& tokens) {
  std::string_view text = tokens.peek().text;
  const char prefix =
      text.size() > 2 && text[0] == '0' ? absl::ascii_tolower(text[1]) : ' ';
  Term term;
  int base = text[0] == '0' ? 8 : 10;
  bool valid = true;
  if (prefix == 'f' || prefix == 'd') {
    term.kind = prefix == 'f' ? Term::Kind::kFloat32 : Term::Kind::kFloat64;
    text.remove_prefix(2);
    base = 16;
    valid = text.size() == (prefix == 'f' ? 8 : 16);
  } else if (prefix == 'x' || prefix == 'b') {
    text.remove_prefix(2);
    base = prefix == 'x' ? 16 : 2;
  } else if (double real = 0;
             text.find_first_of(".eE") != std::string_view::npos &&
             absl::SimpleAtod(text, &real)) {
    tokens.Next();
    return {.kind = Term::Kind::kFloat64,
            .bits = std::bit_cast<uint64_t>(real)};
  }
  if (term.kind == Term::Kind::kInteger) absl::ConsumeSuffix(&text, "U");
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), term.bits, base);
  if (!valid || error != std::errc() || end != text.end()) {
    tokens.RefuseNext("a number that fits in 64 bits");
  }
  tokens.Next();
  return term;
}

// Zero for what is no binary operator.
int PrecedenceOf(std::string_view symbol) {
  if (symbol == "*" || symbol == "/" || symbol == "%") return 6;
  if (symbol == "+" || symbol == "-") return 5;
  if (symbol == "<<" || symbol == ">>") return 4;
  if (symbol == "&") return 3;
  if (symbol == "^") return 2;
  return symbol == "|" ? 1 : 0;
}

uint64_t ApplyOperator(const Token& symbol, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (symbol.text[0]) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '<':
      return a << (b & 63);
    case '>':
      return signed_a >> (b & 63);
    case '&':
      return a & b;
    case '^':
      return a ^ b;
    case '|':
      return a | b;
    default:
      if (b == 0) RefuseAsInvalid(symbol.line, "a constant divides by zero");
      if (symbol.text == "%") return a % b;
      return signed_b == -1 ? -a : signed_a / signed_b;
  }
}

Term ReadExpression(Tokens& tokens, int above, int depth);

Term ReadUnary(Tokens& tokens, int depth) {
  const int line = tokens.line();
  if (depth > kDeepestExpression) {
    RefuseAsInvalid(line, "an expression is nested more than ",
                    kDeepestExpression, " deep");
  }
  if (tokens.At(Token::Kind::kNumber)) return ReadNumber(tokens);
  if (tokens.Take("WARP_SZ")) return {.bits = 32};
  if (tokens.At(Token::Kind::kWord)) {
    return {.kind = Term::Kind::kName, .name = tokens.Next().text};
  }
  if (tokens.Take("(")) {
    if (tokens.At(".s64") || tokens.At(".u64")) {
      RefuseAsUnsupported(line, "a cast in an expression");
    }
    const Term term = ReadExpression(tokens, 0, depth + 1);
    tokens.Expect(")");
    return term;
  }
  if (!tokens.At("-") && !tokens.At("+") && !tokens.At("~") &&
      !tokens.At("!")) {
    tokens.RefuseNext("a name or a number");
  }
  const char symbol = tokens.Next().text[0];
  Term term = ReadUnary(tokens, depth + 1);
  if (term.kind == Term::Kind::kInteger) {
    if (symbol == '-') term.bits = -term.bits;
    if (symbol == '~') term.bits = ~term.bits;
    if (symbol == '!') term.bits = term.bits == 0;
  } else if (term.kind == Term::Kind::kName && symbol == '!') {
    term.negated = !term.negated;
  } else if (term.kind != Term::Kind::kName && symbol == '-') {
    term.bits ^= uint64_t{1} << (term.kind == Term::Kind::kFloat32 ? 31 : 63);
  } else if (term.kind == Term::Kind::kName || symbol != '+') {
    RefuseAsInvalid(line, "'", std::string_view(&symbol, 1),
                    "' does not apply to what follows it");
  }
  return term;
}

Term ReadExpression(Tokens& tokens, int above, int depth) {
  Term left = ReadUnary(tokens, depth);
  for (bool is_first = true;; is_first = false) {
    const int precedence = PrecedenceOf(tokens.peek().text);
    const bool is_name = left.kind == Term::Kind::kName;
    if (tokens.At("[") || tokens.At("?") || tokens.At("<") || tokens.At(">") ||
        tokens.At("=") || tokens.At("!")) {
      RefuseAsUnsupported(tokens.line(), "an expression with '",
                          tokens.peek().text, "'");
    }
    // After a name, a bar makes a pair of results.
    if (precedence <= above || (is_name && tokens.At("|"))) return left;
    const Token symbol = tokens.Next();
    const Term right = ReadExpression(tokens, precedence, depth + 1);
    if (!is_name && left.kind != Term::Kind::kInteger) {
      RefuseAsUnsupported(symbol.line,
                          "arithmetic on floating-point constants");
    }
    // The assembler takes `a + 8 - 4`, but not `a - 4`.
    const bool valid =
        !is_name || symbol.text == "+" || (symbol.text == "-" && !is_first);
    if (!valid || right.kind != Term::Kind::kInteger) {
      RefuseAsInvalid(symbol.line, "'", symbol.text, "' needs integers");
    }
    left.bits = ApplyOperator(symbol, left.bits, right.bits);
  }
}

}  // namespace

Term ReadTerm(Tokens& tokens) { return ReadExpression(tokens, 0, 0); }

uint64_t ReadCount(Tokens& tokens, std::string_view what, uint64_t most) {
  const int line = tokens.line();
  if (!tokens.At(Token::Kind::kNumber)) tokens.RefuseNext(what);
  const Term term = ReadNumber(tokens);
  if (term.kind != Term::Kind::kInteger || term.bits > most) {
    RefuseAsInvalid(line, what, " must be an integer up to ", most);
  }
  return term.bits;
}

}  // namespace sluice::sim::ptx
