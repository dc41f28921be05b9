// Reads the statements of one function.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/ptx/syntax/declarations.h"
#include "sluice/gpu/sim/ptx/syntax/parser.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"
#include "sluice/gpu/sim/ptx/syntax/terms.h"
#include "sluice/gpu/sim/ptx/syntax/tokens.h"

namespace sluice::sim::ptx {
namespace {

// These have operands of their own kinds, so they are refused before those are
// read.
constexpr auto kUnreadFamilies = std::to_array<std::string_view>(
    {"tex.", "tld4.", "txq.", "istypep.", "suld.", "sust.", "sured.", "suq.",
     "cp.async.bulk.", "cp.reduce.async.", "wgmma.", "tcgen05.", "tensormap."});

// After the opening symbol.
Operand ReadTermList(Tokens& tokens, Operand::Kind kind,
                     std::string_view close) {
  Operand operand = {.kind = kind};
  if (kind == Operand::Kind::kList && tokens.Take(close)) return operand;
  do {
    operand.terms.push_back(ReadTerm(tokens));
  } while (tokens.Take(","));
  tokens.Expect(close);
  return operand;
}

Operand ReadOperand(Tokens& tokens, bool in_call) {
  using enum Operand::Kind;
  if (tokens.Take("{")) return ReadTermList(tokens, kVector, "}");
  if (in_call && tokens.Take("(")) return ReadTermList(tokens, kList, ")");
  const bool is_address = tokens.Take("[");
  Operand operand = {is_address ? kAddress : kTerm, {ReadTerm(tokens)}};
  if (is_address) {
    tokens.Expect("]");
  } else if (tokens.Take("|")) {
    operand.kind = kPair;
    operand.terms.push_back(ReadTerm(tokens));
  }
  return operand;
}

// After the opcode.
Command ReadOperands(Tokens& tokens, Command command) {
  if (std::ranges::any_of(kUnreadFamilies, [&](std::string_view family) {
        return command.opcode.starts_with(family);
      })) {
    RefuseAsUnsupported(command.line, command.opcode);
  }
  if (tokens.Take(";")) return command;
  do {
    command.operands.push_back(
        ReadOperand(tokens, command.opcode.starts_with("call")));
  } while (tokens.Take(","));
  tokens.Expect(";");
  return command;
}

// After the colon.
Label ReadLabel(Tokens& tokens, const Token& name) {
  Label label = {.line = name.line, .name = name.text};
  if (tokens.Take(".callprototype")) {
    ReadParameters(tokens);
    tokens.Expect("_");
    ReadParameters(tokens);
    tokens.Take(".noreturn");
  } else if (const bool branches = tokens.Take(".branchtargets");
             branches || tokens.Take(".calltargets")) {
    do {
      const std::string_view target =
          tokens.Expect(Token::Kind::kWord, "a name");
      if (branches) label.targets.push_back(target);
    } while (tokens.Take(","));
  } else {
    return label;
  }
  tokens.Expect(";");
  label.marks_code = false;
  return label;
}

Location::Point ReadPoint(Tokens& tokens) {
  Location::Point point;
  for (uint64_t& part : point) {
    part = ReadCount(tokens, "a file, a line and a column", INT32_MAX);
  }
  return point;
}

Location ReadLocation(Tokens& tokens) {
  Location location = {.line = tokens.line(), .source = ReadPoint(tokens)};
  if (tokens.Take(",")) {
    tokens.Expect("function_name");
    ReadTerm(tokens);
    tokens.Expect(",");
    tokens.Expect("inlined_at");
    location.inlined_at = ReadPoint(tokens);
  }
  return location;
}

}  // namespace

std::vector<Statement> ParseBody(const FunctionText& function) {
  Tokens tokens(*function.body, function.body_line);
  std::vector<Statement> body;
  int depth = 0;
  while (!tokens.At(Token::Kind::kEnd)) {
    const int line = tokens.line();
    if (tokens.At(Token::Kind::kWord)) {
      const Token word = tokens.Next();
      if (tokens.Take(":")) {
        body.emplace_back(ReadLabel(tokens, word));
      } else {
        body.emplace_back(
            ReadOperands(tokens, {.line = line, .opcode = word.text}));
      }
    } else if (tokens.Take("@")) {
      body.emplace_back(ReadOperands(
          tokens,
          {.line = line,
           .guard = ReadTerm(tokens),
           .opcode = tokens.Expect(Token::Kind::kWord, "an instruction")}));
    } else if (tokens.Take(".loc")) {
      body.emplace_back(ReadLocation(tokens));
    } else if (tokens.Take("{")) {
      ++depth;
      body.emplace_back(OpenScope());
    } else if (depth > 0 && tokens.Take("}")) {
      --depth;
      body.emplace_back(CloseScope());
    } else if (tokens.Take(".pragma")) {
      SkipPragma(tokens);
    } else if (SpaceNamed(tokens.peek().text)) {
      for (Declaration& declaration : ReadDeclarations(tokens)) {
        body.emplace_back(std::move(declaration));
      }
    } else {
      tokens.RefuseNext("an instruction, a label or a declaration");
    }
  }
  return body;
}

}  // namespace sluice::sim::ptx
