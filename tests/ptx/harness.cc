#include "sluice/tests/ptx/harness.h"

#include <cmath>
#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace sluice::test::ptx {
namespace {

// What a result register holds before its case. A predicate starts as true.
constexpr uint64_t kUntouched = 0x5a5b5c5d5e5f6061;

// The lanes of the second warp that branch around a case.
constexpr uint32_t kSkippingLanes = 0x84210843;

constexpr std::string_view kPrologue = R"(.version 8.7
.target sm_$0
.address_size 64
$1
.visible .entry cases(.param .u64 sources, .param .u64 results,
                      .param .u64 scratch)
{
.reg .b32 thread, lane, s, s0, %r<8>;
.reg .b64 in, out, g, g0, l, number, all_in, all_out, %d<8>;
.reg .b16 %h<4>;
.reg .pred skips, %p<4>;
.shared .align 32 .b8 shared_scratch[2048];
.local .align 32 .b8 local_scratch[32];
mov.u32 %r0, %tid.x;
mov.u32 %r1, %tid.y;
mov.u32 %r2, %tid.z;
mad.lo.u32 %r1, %r2, 4, %r1;
mad.lo.u32 thread, %r1, 8, %r0;
and.b32 lane, thread, 31;
mov.u32 %r0, %ctaid.x;
mov.u32 %r1, %ctaid.y;
mov.u32 %r2, %ctaid.z;
mad.lo.u32 %r1, %r2, $3, %r1;
mad.lo.u32 %r0, %r1, $2, %r0;
mad.lo.u32 %r1, %r0, 64, thread;
cvt.u64.u32 number, %r1;
ld.param.u64 all_in, [sources];
cvta.to.global.u64 all_in, all_in;
ld.param.u64 all_out, [results];
cvta.to.global.u64 all_out, all_out;
ld.param.u64 g0, [scratch];
cvta.to.global.u64 g0, g0;
mad.wide.u32 g0, %r0, 2048, g0;
mad.wide.u32 g, thread, 32, g0;
mov.u32 s0, shared_scratch;
mad.lo.u32 s, thread, 32, s0;
mov.u64 l, local_scratch;
shr.u32 %r0, $4, lane;
shr.u32 %r1, thread, 5;
and.b32 %r0, %r0, %r1;
setp.ne.u32 skips, %r0, 0;
)";

uint64_t LowBits(uint64_t value, int bits) {
  return value & ~uint64_t{0} >> (64 - bits);
}

std::string Declare(const Operand& operand) {
  if (operand.bits == 1)
    return absl::StrCat(".reg .pred ", operand.name, ";\n");
  return absl::Substitute(".reg .b$0 $1;\n", operand.bits, operand.name);
}

// In both buffers, each case has a part, and in it each thread has a row.
std::string TextOf(const Case& one, int threads) {
  const std::vector<Operand> results = ResultsOf(one.text);
  const size_t in_bytes = 8 * one.samples.front().sources.size();
  const size_t out_bytes = 8 * results.size();
  std::string text = absl::Substitute(
      "{\nmad.lo.u64 in, number, $0, all_in;\n"
      "mad.lo.u64 out, number, $1, all_out;\n",
      in_bytes, out_bytes);
  for (const Operand& source : SourcesOf(one.text)) {
    text += Declare(source);
    absl::SubstituteAndAppend(
        &text,
        source.bits == 1
            ? "ld.global.b32 %r0, [in+$2]; setp.ne.b32 $1, %r0, 0;\n"
            : "ld.global.b$0 $1, [in+$2];\n",
        source.bits, source.name, 8 * source.index);
  }
  for (const Operand& result : results) {
    text += Declare(result);
    absl::SubstituteAndAppend(&text,
                              result.bits == 1 ? "setp.lt.u32 $1, thread, 64;\n"
                                               : "mov.b$0 $1, $2;\n",
                              result.bits, result.name,
                              LowBits(kUntouched, result.bits));
  }
  absl::StrAppend(&text, one.needs_every_thread ? "" : "@skips bra SKIPPED;\n",
                  one.text, "\nSKIPPED:\n");
  for (const Operand& result : results) {
    absl::SubstituteAndAppend(&text,
                              result.bits == 1    ? "selp.u64 %d0, 1, 0, $1;\n"
                              : result.bits == 64 ? "mov.b64 %d0, $1;\n"
                                                  : "cvt.u64.u$0 %d0, $1;\n",
                              result.bits, result.name);
    absl::StrAppend(&text, "st.global.b64 [out+", 8 * result.index,
                    "], %d0;\n");
  }
  return text + absl::Substitute(
                    "add.u64 all_in, all_in, $0;\n"
                    "add.u64 all_out, all_out, $1;\nbar.sync 0;\n}\n",
                    in_bytes * threads, out_bytes * threads);
}

bool Matches(const Expected& expected, uint64_t found, int bits) {
  if (expected.format == Format::kBits) {
    return found == LowBits(expected.bits, bits);
  }
  const double value = ValueOf(expected.format, found);
  if (std::isnan(expected.value)) return std::isnan(value);
  return value == expected.value ||
         std::abs(value - expected.value) <= expected.bound;
}

std::string FirstMismatch(const Case& one, const std::vector<uint64_t>& found) {
  const std::vector<Operand> results = ResultsOf(one.text);
  for (size_t i = 0; i < found.size(); ++i) {
    const size_t thread = i / results.size();
    const Operand& result = results[i % results.size()];
    const Sample& sample = one.samples[thread % one.samples.size()];
    const bool skipped = !one.needs_every_thread && thread / 32 % 2 == 1 &&
                         (kSkippingLanes >> thread % 32 & 1) != 0;
    const Expected expected =
        skipped ? Expected(kUntouched) : sample.results.at(result.index);
    if (Matches(expected, found[i], result.bits)) continue;
    return absl::StrFormat(
        "%s\n  Thread %d %s {%s}. %s is %#x, not %s.\n",
        absl::StripAsciiWhitespace(one.text), thread,
        skipped ? "skipped" : "took",
        absl::StrJoin(sample.sources, ", ",
                      [](std::string* out, uint64_t bits) {
                        absl::StrAppendFormat(out, "%#x", bits);
                      }),
        result.name, found[i],
        expected.format == Format::kBits
            ? absl::StrFormat("%#x", LowBits(expected.bits, result.bits))
            : absl::StrFormat("within %a of %a", expected.bound,
                              expected.value));
  }
  return "";
}

}  // namespace

std::string PtxOf(const Sheet& sheet) {
  std::string text =
      absl::Substitute(kPrologue, sheet.target, sheet.declarations,
                       sheet.grid[0], sheet.grid[1], kSkippingLanes);
  for (const Case& one : sheet.cases) {
    text += TextOf(one, sheet.blocks() * kBlockThreads);
  }
  return text + "ret;\n}\n";
}

absl::StatusOr<Results> Run(Client& client, const Sheet& sheet) {
  const int64_t threads = sheet.blocks() * kBlockThreads;
  std::vector<uint64_t> sources;
  Results results;
  int64_t result_count = 0;
  for (const Case& one : sheet.cases) {
    for (int64_t thread = 0; thread < threads; ++thread) {
      const Sample& sample = one.samples[thread % one.samples.size()];
      sources.insert(sources.end(), sample.sources.begin(),
                     sample.sources.end());
    }
    results.emplace_back(threads * ResultsOf(one.text).size());
    result_count += std::ssize(results.back());
  }
  sources.push_back(0);  // So that the buffer is never empty.

  ProgramBuilder b(sheet.name);
  const ElementType type = ElementTypeOf<uint64_t>();
  SLUICE_ASSIGN_OR_RETURN(
      const Literal literal,
      Literal::FromValues<uint64_t>({std::ssize(sources)}, sources));
  const Value out = b.Temporary(Shape(type, {result_count}));
  const Value scratch = b.Temporary(Shape(type, {4 * threads}));
  b.Memset(scratch);
  b.Launch(b.AddModule({.ptx = PtxOf(sheet)}), "cases",
           {In(b.Constant(literal)), Out(out), InOut(scratch)},
           {.grid = sheet.grid,
            .block = {8, 4, 2},
            .shared_bytes = kDynamicSharedBytes});
  b.Result("out", out);
  SLUICE_ASSIGN_OR_RETURN(const auto executable, client.Load(b.Build()));
  SLUICE_ASSIGN_OR_RETURN(const auto buffers, executable->Execute({}));
  SLUICE_ASSIGN_OR_RETURN(const Literal read, buffers[0]->ToLiteral().Await());
  SLUICE_ASSIGN_OR_RETURN(const auto values, read.ToVector<uint64_t>());
  auto next = values.begin();
  for (std::vector<uint64_t>& of_case : results) {
    for (uint64_t& value : of_case) value = *next++;
  }
  return results;
}

std::string Mismatches(const Sheet& sheet, const Results& results) {
  std::string all;
  for (size_t i = 0; i < sheet.cases.size(); ++i) {
    all += FirstMismatch(sheet.cases[i], results[i]);
  }
  return all;
}

}  // namespace sluice::test::ptx
