#include "sluice/gpu/sim/ptx/run/printing.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/gpu/sim/ptx/run/faults.h"
#include "sluice/gpu/sim/ptx/run/frames.h"

namespace sluice::sim::ptx {
namespace {

constexpr size_t kMostPrintedBytes = 1 << 20;
constexpr int kWidestField = 4096;

// One thread's call.
class Caller {
 public:
  Caller(MemoryUnit& memory, const Issue& issue, int lane)
      : memory_(memory),
        issue_(issue),
        call_(issue.frame.function->calls[issue.instruction.detail]),
        lane_(lane) {}

  uint64_t Argument(int index) const {
    const Slot& slot = call_.arguments[index];
    uint64_t value = 0;
    std::memcpy(&value, DataOf(slot), std::min<size_t>(slot.bytes, 8));
    return value;
  }

  void SetResult(uint64_t value) const {
    for (const Slot& slot : call_.results) {
      std::memcpy(DataOf(slot), &value, std::min<size_t>(slot.bytes, 8));
    }
  }

  std::string StringAt(uint64_t address,
                       size_t most = kMostPrintedBytes) const {
    if (address == 0) return "(null)";
    std::string text;
    while (text.size() < most) {
      const auto c = static_cast<char>(Peek(address + text.size(), 1));
      if (c == '\0') break;
      text.push_back(c);
    }
    return text;
  }

  uint64_t Peek(uint64_t address, int bytes) const {
    return memory_.Peek(issue_, lane_, address, bytes);
  }

 private:
  std::byte* DataOf(const Slot& slot) const {
    return Frames::SlotOf(issue_.warp, issue_.frame,
                          issue_.instruction.operands, slot, lane_);
  }

  MemoryUnit& memory_;
  const Issue& issue_;
  const Call& call_;
  const int lane_;
};

// The values lie one after another, each aligned to its own size.
class Formatter {
 public:
  explicit Formatter(const Caller& caller)
      : caller_(caller),
        format_(caller.StringAt(caller.Argument(0))),
        rest_(format_),
        next_value_(caller.Argument(1)) {}

  // Returns the number of values, as CUDA's printf does.
  int AppendTo(std::string& out) {
    while (!rest_.empty() && out.size() < kMostPrintedBytes) {
      const std::string_view plain = rest_.substr(0, rest_.find('%'));
      out += plain;
      rest_.remove_prefix(plain.size());
      if (!rest_.empty()) AppendField(out);
    }
    return value_count_;
  }

 private:
  uint64_t NextValue(int bytes) {
    ++value_count_;
    next_value_ = AlignUp(next_value_, bytes) + bytes;
    return caller_.Peek(next_value_ - bytes, bytes);
  }

  std::string_view TakeAnyOf(std::string_view characters, size_t most) {
    const std::string_view taken =
        rest_.substr(0, std::min(rest_.find_first_not_of(characters), most));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  int TakeNumber() {
    int number = 0;
    if (!TakeAnyOf("*", 1).empty()) {
      number = static_cast<int>(NextValue(4));
    } else if (!absl::SimpleAtoi(TakeAnyOf("0123456789", 9), &number)) {
      return 0;
    }
    return std::clamp(number, -kWidestField, kWidestField);
  }

  void AppendField(std::string& out) {
    const std::string_view start = rest_;
    rest_.remove_prefix(1);
    const std::string_view flags = TakeAnyOf("#0- +", 8);
    const int width = TakeNumber();
    const int precision = TakeAnyOf(".", 1).empty() ? -1 : TakeNumber();
    const std::string_view size = TakeAnyOf("hlzjt", 2);
    const std::string_view type = TakeAnyOf("%cdiouxXpeEfFgGaAs", 1);
    const auto append = [&](const auto& value) {
      const std::string field = absl::StrCat("%", flags, "*.*", type);
      if (!absl::FormatUntyped(
              &out, absl::UntypedFormatSpec(field),
              {absl::FormatArg(width), absl::FormatArg(precision),
               absl::FormatArg(value)})) {
        out += field;
      }
    };
    if (type.empty()) {
      out += start.substr(0, start.size() - rest_.size());
    } else if (type == "%") {
      out += type;
    } else if (type == "s") {
      append(caller_.StringAt(NextValue(8),
                              precision < 0 ? kMostPrintedBytes : precision));
    } else if (type == "p") {
      append(reinterpret_cast<const void*>(NextValue(8)));
    } else if (type.find_first_of("eEfFgGaA") == 0) {
      append(std::bit_cast<double>(NextValue(8)));
    } else if (size == "h") {
      append(static_cast<int16_t>(NextValue(4)));
    } else if (size == "hh") {
      append(static_cast<int8_t>(NextValue(4)));
    } else if (size.empty()) {
      append(static_cast<int32_t>(NextValue(4)));
    } else {
      append(static_cast<int64_t>(NextValue(8)));
    }
  }

  const Caller& caller_;
  const std::string format_;
  std::string_view rest_;
  uint64_t next_value_;
  int value_count_ = 0;
};

}  // namespace

void Print(LaunchState& state, MemoryUnit& memory, const Issue& issue) {
  ForEachLane(issue.lanes, [&](int lane) {
    const Caller caller(memory, issue, lane);
    caller.SetResult(caller.Argument(0) == 0
                         ? -1
                         : Formatter(caller).AppendTo(state.printed));
  });
  state.printed.resize(std::min(state.printed.size(), kMostPrintedBytes));
}

void FailAssertion(LaunchState& state, MemoryUnit& memory, const Issue& issue) {
  const int lane = std::countr_zero(issue.lanes);
  const Caller caller(memory, issue, lane);
  throw Stop{ThreadFault(
      state, Fault::Kind::kTrap,
      SpotOf(issue.warp, lane, issue.instruction.line),
      absl::StrCat("fails the assertion `", caller.StringAt(caller.Argument(0)),
                   "` of ", caller.StringAt(caller.Argument(1)), ":",
                   static_cast<uint32_t>(caller.Argument(2))),
      "correct the kernel or its inputs")};
}

}  // namespace sluice::sim::ptx
