#include "sluice/gpu/sim/ptx/syntax/declarations.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sluice/gpu/sim/ptx/syntax/refusal.h"
#include "sluice/gpu/sim/ptx/syntax/terms.h"

namespace sluice::sim::ptx {
namespace {

// More than any GPU has, and far from overflow.
constexpr uint64_t kMostElements = uint64_t{1} << 40;
constexpr uint64_t kLargestAlignment = 1 << 16;
constexpr size_t kMostDimensions = 16;

uint32_t ReadAlignment(Tokens& tokens) {
  const int line = tokens.line();
  const uint64_t alignment =
      ReadCount(tokens, "an alignment", kLargestAlignment);
  if (!std::has_single_bit(alignment)) {
    RefuseAsInvalid(line, "an alignment must be a power of two");
  }
  return alignment;
}

// All that comes before the name. Gives nothing for a texture or its kin.
std::optional<Declaration> ReadHead(Tokens& tokens) {
  const std::optional<Space> space = SpaceNamed(tokens.peek().text);
  if (!space) tokens.RefuseNext("a state space");
  Declaration head = {.line = tokens.Next().line, .space = *space};
  std::optional<Type> type;
  while (tokens.At(Token::Kind::kDirective)) {
    if (tokens.Take(".align")) {
      // After .ptr it describes what is pointed to.
      const uint32_t alignment = ReadAlignment(tokens);
      if (!head.is_pointer) head.alignment = alignment;
    } else if (tokens.At(".v2") || tokens.At(".v4")) {
      head.vector = tokens.Next().text[2] - '0';
    } else if (head.space == Space::kParam && tokens.Take(".ptr")) {
      head.is_pointer = true;
      if (SpaceNamed(tokens.peek().text)) tokens.Next();
    } else if (tokens.Take(".attribute")) {
      tokens.Expect("(");
      tokens.Expect(".managed");
      tokens.Expect(")");
    } else if (tokens.Take(".texref") || tokens.Take(".samplerref") ||
               tokens.Take(".surfref")) {
      return std::nullopt;
    } else if (!type && TypeNamed(tokens.peek().text.substr(1))) {
      type = TypeNamed(tokens.Next().text.substr(1));
    } else {
      tokens.RefuseNext(type ? "a name" : "a type");
    }
  }
  if (!type) tokens.RefuseNext("a type");
  if (KindOf(*type) == TypeKind::kAlternate ||
      (*type == Type::kPred &&
       (head.space != Space::kRegister || head.vector > 1)) ||
      BytesOf(*type) * head.vector > 16) {
    RefuseAsInvalid(head.line, "this cannot be declared as .", NameOf(*type));
  }
  head.type = *type;
  head.alignment = std::max(head.alignment, BytesOf(*type) * head.vector);
  return head;
}

// An address may be wrapped in generic(), and that in a mask of one byte.
Declaration::Initial ReadInitialValue(Tokens& tokens) {
  Declaration::Initial initial = {.value = ReadTerm(tokens)};
  const int line = tokens.line();
  const bool is_masked =
      initial.value.kind == Term::Kind::kInteger && tokens.Take("(");
  if (is_masked) {
    const uint64_t mask = initial.value.bits;
    initial.shift = std::countr_zero(mask) & 56;
    if (mask != uint64_t{0xff} << initial.shift) {
      RefuseAsInvalid(line, "a mask must select one byte");
    }
    initial.value = ReadTerm(tokens);
  }
  if (initial.value.name == "generic" && tokens.Take("(")) {
    initial.value.name = tokens.Expect(Token::Kind::kWord, "a variable");
    tokens.Expect(")");
    if (tokens.At("+") || tokens.At("-")) {
      initial.value.bits = ReadTerm(tokens).bits;
    }
  }
  if (is_masked) tokens.Expect(")");
  return initial;
}

// Reads the value of a part that starts at scalar number `first` and has the
// dimensions from `level` on. Returns how many items its list has.
uint64_t ReadInitial(Tokens& tokens, const std::vector<uint64_t>& dimensions,
                     size_t level, uint64_t first, Declaration& variable) {
  if (level == dimensions.size()) {
    variable.initial.push_back(ReadInitialValue(tokens));
    variable.initial.back().element = first;
    return 1;
  }
  uint64_t stride = 1;
  for (size_t i = level + 1; i < dimensions.size(); ++i) {
    stride *= dimensions[i];
  }
  const uint64_t most =
      dimensions[level] == 0 ? kMostElements / stride : dimensions[level];
  tokens.Expect("{");
  uint64_t count = 0;
  while (!tokens.Take("}")) {
    if (count > 0) tokens.Expect(",");
    if (count == most) {
      RefuseAsInvalid(tokens.line(), variable.name, " has too many values");
    }
    ReadInitial(tokens, dimensions, level + 1, first + count++ * stride,
                variable);
  }
  return count;
}

// The name and all that follows it.
Declaration ReadDeclarator(Tokens& tokens, Declaration variable) {
  if (tokens.peek().text.find_first_of(".:") != std::string_view::npos) {
    tokens.RefuseNext("a name");
  }
  variable.name = tokens.Expect(Token::Kind::kWord, "a name");
  if (tokens.Take("<")) {
    variable.numbered = ReadCount(tokens, "a count of names", UINT32_MAX);
    tokens.Expect(">");
    return variable;
  }
  std::vector<uint64_t> dimensions;
  while (dimensions.size() < kMostDimensions && tokens.Take("[")) {
    const uint64_t size =
        dimensions.empty() && tokens.At("]")
            ? 0
            : ReadCount(tokens, "a size", kMostElements / variable.elements);
    if (variable.space == Space::kRegister ||
        (size == 0 && !dimensions.empty())) {
      RefuseAsInvalid(variable.line, variable.name, " cannot have this size");
    }
    dimensions.push_back(size);
    variable.elements *= std::max<uint64_t>(size, 1);
    tokens.Expect("]");
  }
  variable.is_array = !dimensions.empty();
  const bool is_open = variable.is_array && dimensions[0] == 0;
  uint64_t given = 0;
  if (tokens.Take("=")) {
    if (variable.space != Space::kGlobal && variable.space != Space::kConst) {
      RefuseAsInvalid(variable.line,
                      "only .global and .const variables have initial values");
    }
    if (variable.vector > 1) dimensions.push_back(variable.vector);
    given = ReadInitial(tokens, dimensions, 0, 0, variable);
  }
  if (is_open) variable.elements *= given;
  return variable;
}

}  // namespace

std::optional<Space> SpaceNamed(std::string_view directive) {
  if (directive == ".reg") return Space::kRegister;
  if (directive == ".param") return Space::kParam;
  if (directive == ".shared") return Space::kShared;
  if (directive == ".local") return Space::kLocal;
  if (directive == ".global") return Space::kGlobal;
  if (directive == ".const") return Space::kConst;
  return std::nullopt;
}

std::vector<Declaration> ReadDeclarations(Tokens& tokens) {
  std::vector<Declaration> declarations;
  if (const std::optional<Declaration> head = ReadHead(tokens)) {
    do {
      declarations.push_back(ReadDeclarator(tokens, *head));
    } while (tokens.Take(","));
  } else {
    while (!tokens.At(";") && !tokens.At(Token::Kind::kEnd)) tokens.Next();
  }
  tokens.Expect(";");
  return declarations;
}

std::vector<Declaration> ReadParameters(Tokens& tokens) {
  std::vector<Declaration> parameters;
  if (!tokens.Take("(")) return parameters;
  while (!tokens.Take(")")) {
    if (!parameters.empty()) tokens.Expect(",");
    if (!tokens.At(".param") && !tokens.At(".reg")) tokens.RefuseNext(".param");
    const std::optional<Declaration> head = ReadHead(tokens);
    if (!head) RefuseAsUnsupported(tokens.line(), "textures and surfaces");
    parameters.push_back(ReadDeclarator(tokens, *head));
    if (parameters.back().numbered) {
      RefuseAsInvalid(head->line, "a parameter has one name");
    }
  }
  return parameters;
}

void SkipPragma(Tokens& tokens) {
  do {
    tokens.Expect(Token::Kind::kString, "a string");
  } while (tokens.Take(","));
  tokens.Expect(";");
}

}  // namespace sluice::sim::ptx
