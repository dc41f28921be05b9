// Reads what stands outside the bodies of functions.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "sluice/gpu/sim/ptx/syntax/declarations.h"
#include "sluice/gpu/sim/ptx/syntax/parser.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"
#include "sluice/gpu/sim/ptx/syntax/terms.h"
#include "sluice/gpu/sim/ptx/syntax/tokens.h"

namespace sluice::sim::ptx {
namespace {

// Any of CUDA 13's. Which of those a machine takes depends on its driver, and
// not on its GPU, and compilers such as Triton ask for the newest that they
// know.
constexpr int kNewestVersion = 99;

// Each alias is a copy of its function, and is decoded again.
constexpr int kMostAliases = 256;

// Each architecture, with the version of PTX that introduced it.
constexpr std::array<std::pair<int, int>, 26> kTargets = {{
    {20, 20},  {30, 30},  {32, 40},  {35, 31},  {37, 41},  {50, 40}, {52, 41},
    {53, 42},  {60, 50},  {61, 50},  {62, 50},  {70, 60},  {72, 61}, {75, 63},
    {80, 70},  {86, 71},  {87, 74},  {88, 73},  {89, 78},  {90, 78}, {100, 86},
    {101, 86}, {103, 88}, {110, 90}, {120, 87}, {121, 88},
}};

int ReadVersion(Tokens& tokens) {
  tokens.Expect(".version");
  const std::string_view text = tokens.peek().text;
  int major = 0;
  int minor = 0;
  if (text.size() < 3 || text.size() > 4 || text[text.size() - 2] != '.' ||
      !absl::SimpleAtoi(text.substr(0, text.size() - 2), &major) ||
      !absl::SimpleAtoi(text.substr(text.size() - 1), &minor)) {
    tokens.RefuseNext("a version such as 8.0");
  }
  const int version = 10 * major + minor;
  if (version > kNewestVersion) {
    Refuse(absl::StatusCode::kFailedPrecondition, tokens.line(), ".version ",
           text, " is newer than any of CUDA 13");
  }
  tokens.Next();
  return version;
}

int ReadTarget(Tokens& tokens, int version, int capability) {
  tokens.Expect(".target");
  const Token name = tokens.peek();
  std::string_view digits = name.text;
  const bool is_exclusive = absl::ConsumeSuffix(&digits, "a");
  const bool is_family = absl::ConsumeSuffix(&digits, "f");
  int target = 0;
  if (!(absl::ConsumePrefix(&digits, "sm_") ||
        absl::ConsumePrefix(&digits, "compute_")) ||
      !absl::SimpleAtoi(digits, &target)) {
    tokens.RefuseNext("a target such as sm_90");
  }
  if (target > capability || (is_exclusive && target != capability) ||
      (is_family && target / 10 != capability / 10)) {
    Refuse(absl::StatusCode::kFailedPrecondition, name.line, "a device of sm_",
           capability, " cannot run .target ", name.text);
  }
  const auto* const known =
      std::ranges::find(kTargets, target, &std::pair<int, int>::first);
  if (known == kTargets.end() || (is_exclusive && target < 90) ||
      (is_family && target < 100)) {
    tokens.RefuseNext("a target such as sm_90");
  }
  const int least = std::max(known->second, is_exclusive ? 80 : 0);
  if (version < least) {
    RefuseAsInvalid(name.line, ".target ", name.text, " needs .version ",
                    least / 10, ".", least % 10, " or later");
  }
  tokens.Next();
  while (tokens.Take(",")) {
    if (!tokens.Take("debug") && !tokens.Take("texmode_independent")) {
      tokens.Expect("texmode_unified");
    }
  }
  return target;
}

std::array<uint32_t, 3> ReadSizes(Tokens& tokens) {
  std::array<uint32_t, 3> sizes = {1, 1, 1};
  for (uint32_t& size : sizes) {
    const int line = tokens.line();
    size = ReadCount(tokens, "a size", INT32_MAX);
    if (size == 0) RefuseAsInvalid(line, "a size must be positive");
    if (!tokens.Take(",")) break;
  }
  return sizes;
}

void ReadFunctionDirectives(Tokens& tokens, FunctionText& function) {
  while (true) {
    if (function.is_kernel && tokens.Take(".maxntid")) {
      function.max_threads = ReadSizes(tokens);
    } else if (function.is_kernel && tokens.Take(".reqntid")) {
      function.required_threads = ReadSizes(tokens);
    } else if (tokens.Take(".minnctapersm") || tokens.Take(".maxnctapersm") ||
               tokens.Take(".maxnreg") || tokens.Take(".maxclusterrank") ||
               tokens.Take(".abi_preserve") ||
               tokens.Take(".abi_preserve_control")) {
      ReadCount(tokens, "a count", INT32_MAX);
    } else if (tokens.Take(".reqnctapercluster")) {
      if (ReadSizes(tokens) != std::array<uint32_t, 3>{1, 1, 1}) {
        function.unsupported = "clusters of blocks (.reqnctapercluster)";
      }
    } else if (tokens.Take(".explicitcluster") ||
               tokens.Take(".blocksareclusters")) {
      function.unsupported = "clusters of blocks";
    } else if (tokens.Take(".pragma")) {
      SkipPragma(tokens);
    } else if (!tokens.Take(".noreturn")) {
      return;
    }
  }
}

FunctionText ReadFunction(Tokens& tokens) {
  FunctionText function = {.line = tokens.line(),
                           .is_kernel = tokens.Next().text == ".entry"};
  if (!function.is_kernel) function.results = ReadParameters(tokens);
  function.name = tokens.Expect(Token::Kind::kWord, "a function's name");
  function.parameters = ReadParameters(tokens);
  ReadFunctionDirectives(tokens, function);
  if (function.max_threads && function.required_threads) {
    RefuseAsInvalid(function.line, function.name,
                    " has both .maxntid and .reqntid");
  }
  if (tokens.At("{")) {
    function.body_line = tokens.line();
    function.body = tokens.SkipBlock();
  } else {
    tokens.Take(";");
  }
  return function;
}

void ReadFile(Tokens& tokens, ModuleText& module) {
  std::string& name =
      module.files[ReadCount(tokens, "a file's number", INT32_MAX)];
  std::string_view quoted = tokens.Expect(Token::Kind::kString, "a name");
  // A folder may come before the name.
  if (tokens.At(Token::Kind::kString)) quoted = tokens.Next().text;
  quoted = quoted.substr(1, quoted.size() - 2);
  if (!absl::CUnescape(quoted, &name)) name = quoted;
  while (tokens.Take(",")) ReadCount(tokens, "a time or a size", UINT64_MAX);
}

// `.alias a, b` makes the function a, which is only declared, another b.
void ReadAlias(Tokens& tokens, ModuleText& module) {
  const int line = tokens.line();
  const std::string_view name = tokens.Expect(Token::Kind::kWord, "a name");
  tokens.Expect(",");
  const std::string_view other = tokens.Expect(Token::Kind::kWord, "a name");
  tokens.Expect(";");
  const auto found =
      std::ranges::find_if(module.functions, [&](const FunctionText& function) {
        return function.name == other && function.body;
      });
  if (found == module.functions.end()) {
    RefuseAsInvalid(line, other, " is not a function of this module");
  }
  FunctionText alias = *found;
  alias.name = name;
  module.functions.push_back(std::move(alias));
}

}  // namespace

ModuleText ParseModule(std::string_view text, int capability) {
  if (std::ranges::count(text, '\n') >= kMostLines) {
    RefuseAsUnsupported(kMostLines, "a module with more lines than this");
  }
  Tokens tokens(text, 1);
  ModuleText module = {.version = ReadVersion(tokens)};
  module.target = ReadTarget(tokens, module.version, capability);
  if (!tokens.Take(".address_size") || !tokens.Take("64")) {
    tokens.RefuseNext("'.address_size 64'");
  }
  int aliases = 0;
  while (!tokens.At(Token::Kind::kEnd)) {
    const bool is_external = tokens.Take(".extern");
    const bool has_linkage = is_external || tokens.Take(".visible") ||
                             tokens.Take(".weak") || tokens.Take(".common");
    if (tokens.At(".entry") || tokens.At(".func")) {
      module.functions.push_back(ReadFunction(tokens));
    } else if (tokens.At(".global") || tokens.At(".const") ||
               tokens.At(".shared")) {
      for (Declaration& variable : ReadDeclarations(tokens)) {
        variable.is_external = is_external;
        module.variables.push_back(std::move(variable));
      }
    } else if (has_linkage) {
      tokens.RefuseNext("a function or a variable");
    } else if (tokens.Take(".file")) {
      ReadFile(tokens, module);
    } else if (tokens.Take(".section")) {
      tokens.Expect(Token::Kind::kDirective, "a section's name");
      tokens.SkipBlock();
    } else if (tokens.Take(".pragma")) {
      SkipPragma(tokens);
    } else if (tokens.Take(".alias")) {
      if (++aliases > kMostAliases) {
        RefuseAsUnsupported(tokens.line(), "more than ", kMostAliases,
                            " aliases");
      }
      ReadAlias(tokens, module);
    } else {
      tokens.RefuseNext("a function, a variable or a directive");
    }
  }
  return module;
}

}  // namespace sluice::sim::ptx
