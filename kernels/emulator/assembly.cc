#include "sluice/kernels/emulator/assembly.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"

namespace sluice::code {
namespace {

struct Instruction {
  std::string_view name;
  std::string_view operands;
};

Instruction Parse(std::string_view line) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(absl::StripAsciiWhitespace(line.substr(0, line.find('#'))),
                     absl::MaxSplits(absl::ByAnyChar(" \t"), 1));
  return {parts.first, absl::StripLeadingAsciiWhitespace(parts.second)};
}

// A division's last letter, and the registers in which it leaves its results.
// The dividend starts where the quotient ends up.
struct Width {
  std::string_view suffix;
  std::string_view quotient;
  std::string_view remainder;
};

constexpr Width kWidths[] = {{"b", "%al", "%ah"},
                             {"w", "%ax", "%dx"},
                             {"l", "%eax", "%edx"},
                             {"q", "%rax", "%rdx"}};

// In these, $0 is the suffix, $1 the divisor, and $2 and $3 the registers.
constexpr std::string_view kIfZero =
    "cmp$0 $$0, $1; jne 1f; mov$0 $2, $3; mov$0 $$-1, $2; jmp 2f; 1:\n";
constexpr std::string_view kIfMinusOne =
    "cmp$0 $$-1, $1; jne 1f; neg$0 $2; mov$0 $$0, $3; jmp 2f; 1:\n";

// What must come before the instruction, if it is a division.
std::string GuardOf(Instruction instruction) {
  const bool is_signed = absl::ConsumePrefix(&instruction.name, "idiv");
  if (!is_signed && !absl::ConsumePrefix(&instruction.name, "div")) return "";
  for (const auto& [suffix, quotient, remainder] : kWidths) {
    if (instruction.name != suffix) continue;
    return absl::Substitute(absl::StrCat(kIfZero, is_signed ? kIfMinusOne : ""),
                            suffix, instruction.operands, quotient, remainder);
  }
  return "";
}

// The compiler's library divides integers of 128 bits, by rcx and rdx.
bool CallsWideDivision(Instruction instruction) {
  if (!instruction.name.starts_with("call") && instruction.name != "jmp") {
    return false;
  }
  for (const char* function : {"__divti3", "__udivti3", "__modti3", "__umodti3",
                               "__divmodti4", "__udivmodti4"}) {
    if (instruction.operands.starts_with(function)) return true;
  }
  return false;
}

}  // namespace

std::string GuardDivisions(std::string_view assembly) {
  std::string guarded;
  for (const std::string_view line : absl::StrSplit(assembly, '\n')) {
    const Instruction instruction = Parse(line);
    if (CallsWideDivision(instruction)) {
      // A divisor of zero becomes one.
      guarded += "movq %rdx, %rax; orq %rcx, %rax; jnz 1f; incl %edx; 1:\n";
    }
    const std::string guard = GuardOf(instruction);
    absl::StrAppend(&guarded, guard, line, guard.empty() ? "\n" : "\n2:\n");
  }
  return guarded;
}

bool TruncatesReals(std::string_view assembly) {
  for (const std::string_view line : absl::StrSplit(assembly, '\n')) {
    const auto [name, operands] = Parse(line);
    if ((name.starts_with("vround") || name.starts_with("vrndscale")) &&
        (operands.starts_with("$3,") || operands.starts_with("$11,"))) {
      return true;
    }
  }
  return false;
}

}  // namespace sluice::code
