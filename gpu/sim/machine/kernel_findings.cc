#include "sluice/gpu/sim/machine/kernel_findings.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace sluice::sim {
namespace {

Finding::Kind KindOf(ptx::Fault::Kind kind) {
  using From = ptx::Fault::Kind;
  using To = Finding::Kind;
  switch (kind) {
    case From::kRace:
      return To::kRace;
    case From::kOutOfRange:
      return To::kOutOfRange;
    case From::kUndeclaredWrite:
      return To::kUndeclaredWrite;
    case From::kUnwrittenRead:
      return To::kUnwrittenRead;
    case From::kUnwrittenOutput:
      return To::kUnwrittenOutput;
    case From::kMisaligned:
      return To::kMisaligned;
    case From::kBarrierDivergence:
      return To::kBarrierDivergence;
    case From::kMemberMask:
      return To::kMemberMask;
    case From::kEndlessSpin:
      return To::kEndlessSpin;
    case From::kLimit:
      return To::kLimit;
    case From::kTrap:
      return To::kTrap;
  }
  return To::kMisuse;
}

std::optional<ThreadInfo> ThreadAt(const std::optional<ptx::Place>& place) {
  if (!place) return std::nullopt;
  return ThreadInfo{place->block, place->thread, place->ptx_line,
                    place->source_file, place->source_line};
}

}  // namespace

std::string OperandName::Text() const {
  if (place.offset == 0) {
    return absl::StrCat(place.text, " (argument ", argument, ")");
  }
  return absl::StrCat("the slice at byte ", place.offset, " of ", place.text,
                      " (argument ", argument, ")");
}

Finding KernelFinding(const ptx::Fault& fault, const OperationInfo& operation,
                      std::string_view kernel, const OperandName* operand) {
  const Finding::Kind kind = KindOf(fault.kind);
  const int64_t offset = operand == nullptr ? 0 : operand->place.offset;
  return {.kind = kind,
          .message = absl::StrCat(KindName(kind), ": ", fault.message,
                                  "\n  in kernel \"", kernel,
                                  "\", launched by ", Describe(operation)),
          .operation = operation,
          .buffer = operand == nullptr ? fault.memory : operand->place.buffer,
          .begin = offset + fault.bytes.begin,
          .end = offset + fault.bytes.end,
          .fix = fault.fix,
          .kernel = std::string(kernel),
          .argument = operand == nullptr ? -1 : operand->argument,
          .thread = ThreadAt(fault.place),
          .earlier_thread = ThreadAt(fault.earlier)};
}

}  // namespace sluice::sim
