#include "sluice/tests/ptx/cases.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sluice/runtime/numerics/narrow_float.h"

namespace sluice::test::ptx {
namespace {

using internal::numerics::Bfloat16;
using internal::numerics::Float16;

std::vector<Operand> OperandsOf(std::string_view text,
                                std::string_view letters) {
  const std::vector<std::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" \n,;|!@{}[]()+"));
  std::vector<Operand> operands;
  int index = 0;
  for (const char letter : letters) {
    const size_t before = operands.size();
    for (const auto& [suffix, bits] :
         {std::pair("", 32), {"16", 16}, {"64", 64}, {"p", 1}}) {
      const std::string name = letter + std::string(suffix);
      if (std::ranges::count(words, name) > 0) {
        operands.push_back({name, index, bits});
      }
    }
    if (operands.size() > before) ++index;
  }
  return operands;
}

// The numbers on one side of a sample's arrow.
std::vector<Expected> ParseNumbers(std::string_view numbers,
                                   const std::vector<Operand>& operands,
                                   std::string_view text) {
  const std::vector<std::string> words =
      absl::StrSplit(numbers, ' ', absl::SkipEmpty());
  EXPECT_EQ(words.size(), operands.size()) << text << numbers;
  std::vector<Expected> parsed;
  for (size_t i = 0; i < std::min(words.size(), operands.size()); ++i) {
    const char* const word = words[i].c_str();
    char* end = nullptr;
    if (words[i].find_first_of(".pn") == std::string::npos) {
      parsed.emplace_back(std::strtoull(word, &end, 0));
    } else {
      const Format format = operands[i].bits == 64            ? Format::kF64
                            : operands[i].bits == 32          ? Format::kF32
                            : absl::StrContains(text, "bf16") ? Format::kBf16
                                                              : Format::kF16;
      const double value = std::strtod(word, &end);
      parsed.push_back(std::isnan(value) ? Expected(format, value)
                                         : Expected(0));
      parsed.back().bits = BitsOf(format, value);
      EXPECT_TRUE(std::isnan(value) ||
                  ValueOf(format, parsed.back().bits) == value)
          << word << " is not exact, in " << text;
    }
    EXPECT_STREQ(end, "") << word << " is not a number, in " << text;
  }
  return parsed;
}

Sample ParseSample(std::string_view line, std::string_view text) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(line, "->");
  Sample sample = {.results =
                       ParseNumbers(sides.second, ResultsOf(text), text)};
  for (const Expected& source :
       ParseNumbers(sides.first, SourcesOf(text), text)) {
    sample.sources.push_back(source.bits);
  }
  return sample;
}

}  // namespace

double ValueOf(Format format, uint64_t bits) {
  if (format == Format::kF16) return Float16::Widen(bits & 0xffff);
  if (format == Format::kBf16) return Bfloat16::Widen(bits & 0xffff);
  if (format == Format::kF64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

uint64_t BitsOf(Format format, double value) {
  if (format == Format::kF64) return std::bit_cast<uint64_t>(value);
  const auto single = static_cast<float>(value);
  if (format == Format::kF16) return Float16::Narrow(single);
  if (format == Format::kBf16) return Bfloat16::Narrow(single);
  return std::bit_cast<uint32_t>(single);
}

std::vector<Operand> SourcesOf(std::string_view text) {
  return OperandsOf(text, "abcd");
}

std::vector<Operand> ResultsOf(std::string_view text) {
  return OperandsOf(text, "xyzw");
}

void Sheet::AddTable(std::string_view table) {
  bool starts_case = true;
  for (const std::string_view line :
       absl::StrSplit(table, '\n', absl::SkipWhitespace())) {
    if (absl::StripAsciiWhitespace(line).starts_with("//")) continue;
    if (!line.starts_with(' ')) {
      if (std::exchange(starts_case, false)) cases.emplace_back();
      absl::StrAppend(&cases.back().text, line, "\n");
      continue;
    }
    starts_case = true;
    for (const std::string_view sample : absl::StrSplit(line, ',')) {
      cases.back().samples.push_back(ParseSample(sample, cases.back().text));
    }
  }
}

void Sheet::AddTogether(std::string text,
                        const std::function<Sample(uint32_t)>& sample_of) {
  cases.push_back({.text = std::move(text), .needs_every_thread = true});
  for (int thread = 0; thread < blocks() * kBlockThreads; ++thread) {
    cases.back().samples.push_back(sample_of(thread));
  }
}

Sheet TableSheet(std::string name, int target, std::string_view table) {
  Sheet sheet = {.name = std::move(name), .target = target};
  sheet.AddTable(table);
  return sheet;
}

const std::vector<Sheet>& AllSheets() {
  static const std::vector<Sheet> kSheets = [] {
    std::vector<Sheet> all;
    for (const auto family :
         {IntegerCases, BitCases, FloatCases, HalfCases, ComparisonCases,
          ConversionCases, ApproximationCases, MatrixCases, MemoryCases,
          AtomicCases, WarpCases, ControlCases}) {
      for (Sheet& sheet : family()) all.push_back(std::move(sheet));
    }
    return all;
  }();
  return kSheets;
}

}  // namespace sluice::test::ptx
