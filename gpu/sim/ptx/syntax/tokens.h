// Splits PTX into tokens, one at a time.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_TOKENS_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_TOKENS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sluice::sim::ptx {

struct Token {
  enum class Kind : uint8_t {
    kEnd,
    kWord,       // A name or an opcode, with any dots in it: "%tid.x".
    kDirective,  // One dotted word: ".reg".
    kNumber,
    kString,  // With its quotes.
    kSymbol,
  };

  Kind kind = Kind::kEnd;
  std::string_view text;
  int line = 0;
};

// Every method may throw a Refusal.
class Tokens {
 public:
  Tokens(std::string_view text, int first_line)
      : rest_(text), line_(first_line) {
    Next();
  }

  const Token& peek() const { return next_; }
  bool At(Token::Kind kind) const { return next_.kind == kind; }
  bool At(std::string_view text) const { return next_.text == text; }
  int line() const { return next_.line; }

  Token Next();

  // Moves past the next token if it is this one.
  bool Take(std::string_view text);

  // These move past the next token, and refuse any other. `what` describes it.
  void Expect(std::string_view text);
  std::string_view Expect(Token::Kind kind, std::string_view what);

  // Moves past a block in braces, and returns what is between them.
  std::string_view SkipBlock();

  [[noreturn]] void RefuseNext(std::string_view expected) const;

 private:
  void SkipSpace();
  size_t EndOfWord(size_t from, bool with_dots) const;
  size_t EndOfNumber() const;
  size_t EndOfString() const;

  std::string_view rest_;
  int line_;
  Token next_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_TOKENS_H_
