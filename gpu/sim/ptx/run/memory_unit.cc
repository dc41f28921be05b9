#include "sluice/gpu/sim/ptx/run/memory_unit.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "sluice/gpu/sim/ptx/run/faults.h"
#include "sluice/gpu/sim/ptx/run/traffic.h"
#include "sluice/gpu/sim/ptx/run/unused_loads.h"

namespace sluice::sim::ptx {
namespace {

template <typename T>
using RegisterOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Calls `function` with a value of the type of the access's elements.
template <typename Function>
void WithElementType(const Access& access, Function function) {
  if (access.element_bytes == 4) return function(uint32_t{});
  if (access.element_bytes == 8) return function(uint64_t{});
  if (access.element_bytes == 2) {
    return access.is_signed ? function(int16_t{}) : function(uint16_t{});
  }
  return access.is_signed ? function(int8_t{}) : function(uint8_t{});
}

template <typename T>
T LoadAs(const std::byte* data) {
  T value;
  std::memcpy(&value, data, sizeof(T));
  return value;
}

// Returns whether the bytes changed.
bool Replace(std::byte* to, const std::byte* from, int bytes) {
  const auto replace = [&]<typename T>(T) {
    const bool changes = LoadAs<T>(to) != LoadAs<T>(from);
    std::memcpy(to, from, sizeof(T));
    return changes;
  };
  if (bytes == 4) return replace(uint32_t{});
  if (bytes == 2) return replace(uint16_t{});
  if (bytes == 8) return replace(uint64_t{});
  return bytes == 1 ? replace(uint8_t{}) : replace(std::array<uint64_t, 2>{});
}

int MatrixCount(const Instruction& instruction) {
  return instruction.flags / 2;
}

// Eight lanes give the rows of each matrix.
Lanes RowLanes(const Instruction& instruction) {
  return kAllLanes >> (kWarpSize - 8 * MatrixCount(instruction));
}

// Calls `function` with each 16-bit half of the registers, the lane that has
// the address of its row, and its offset in that row.
template <typename Function>
void ForEachMatrixElement(const Issue& issue, Function function) {
  const bool transposes = issue.instruction.flags & 1;
  for (int matrix = 0; matrix < MatrixCount(issue.instruction); ++matrix) {
    std::byte* halves = issue.operand<std::byte>(1 + matrix);
    for (int i = 0; i < 64; ++i) {
      const int row = transposes ? i % 8 : i / 8;
      const int column = transposes ? i / 8 : i % 8;
      function(halves + 2 * i, 8 * matrix + row, 2 * column);
    }
  }
}

}  // namespace

void MemoryUnit::Prepare(const Issue& issue, int operand, const Access& access,
                         Lanes lanes, int kind) {
  const auto gather = [&](const auto* registers) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      targets_.addresses[lane] = registers[lane] + access.offset;
    }
  };
  if (access.has_wide_address) {
    gather(issue.operand<uint64_t>(operand));
  } else {
    gather(issue.operand<uint32_t>(operand));
  }
  const bool writes = kind & Event::kWrites;
  const int line = issue.instruction.line;
  map_.Locate(issue.warp, issue.frame, line, access, access.bytes(), writes,
              lanes, targets_);
  if (state_.launch.count_traffic) {
    CountTraffic(targets_, access.bytes(), writes, state_.counts);
  }
  checker_.Begin(issue.warp, line, access, targets_, kind);
  if (!writes || state_.attempt.undo == nullptr) return;
  ForEachLane(targets_.global, [&](int lane) {
    const Window& window = *targets_.windows[lane];
    if (!window.has_values) return;
    state_.attempt.undo->Keep(targets_.addresses[lane], window.begin,
                              window.begin + window.size);
  });
}

void MemoryUnit::Read(const Issue& issue, int operand, const Access& access,
                      Lanes lanes) {
  Prepare(issue, operand, access, lanes, 0);
  const int bytes = access.bytes();
  ForEachLane(checker_.lanes(), [&](int lane) { checker_.Read(lane, bytes); });
}

void MemoryUnit::ReadUsedElements(const Issue& issue) {
  const Access& access = issue.access();
  Prepare(issue, 0, access, issue.lanes, 0);
  for (int i = 0; i < access.elements; ++i) {
    const Lanes unused =
        state_.attempt.unused->Of(issue.warp, issue.instruction, i);
    ForEachLane(checker_.lanes() & ~unused,
                [&](int lane) { checker_.Read(lane, access.element_bytes); });
    for (uint64_t& address : targets_.addresses)
      address += access.element_bytes;
  }
}

void MemoryUnit::Write(const Issue& issue, const Access& access, Lanes lanes,
                       const LaneBytes& values, int kind) {
  Prepare(issue, 0, access, lanes, kind | Event::kWrites);
  const int bytes = access.bytes();
  const Lanes checked = checker_.lanes();
  bool changed = false;
  ForEachLane(lanes, [&](int lane) {
    if (checked >> lane & 1) checker_.Write(lane, bytes, values[lane].data());
    changed |= Replace(targets_.data[lane], values[lane].data(), bytes);
  });
  state_.changes += changed;
}

void MemoryUnit::Load(const Issue& issue) {
  const Access& access = issue.access();
  if (state_.attempt.unused == nullptr || access.is_strong) {
    Read(issue, 0, access, issue.lanes);
  } else {
    ReadUsedElements(issue);
  }
  issue.warp.has_polled |= access.is_strong;
  WithElementType(access, [&]<typename T>(T) {
    for (int i = 0; i < access.elements; ++i) {
      auto* results = issue.operand<RegisterOf<T>>(1 + i);
      ForEachLane(issue.lanes, [&](int lane) {
        // A signed byte is meant to be extended.
        // NOLINTNEXTLINE(bugprone-signed-char-misuse)
        results[lane] = LoadAs<T>(targets_.data[lane] + i * sizeof(T));
      });
    }
  });
}

void MemoryUnit::Store(const Issue& issue) {
  const Access& access = issue.access();
  LaneBytes values;
  WithElementType(access, [&]<typename T>(T) {
    for (int i = 0; i < access.elements; ++i) {
      const auto* sources = issue.operand<RegisterOf<T>>(1 + i);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        std::memcpy(&values[lane][i * sizeof(T)], &sources[lane], sizeof(T));
      }
    }
  });
  Write(issue, access, issue.lanes, values);
  if (!state_.checks || targets_.global == 0) return;
  if (issue.warp.block->absence.store == &issue.instruction) {
    throw Stop{AbsenceFault(state_, issue.warp, std::countr_zero(issue.lanes))};
  }
  ForEachLane(issue.lanes, [&](int lane) {
    issue.warp.last_store[lane] = &issue.instruction;
  });
}

void MemoryUnit::Atomic(const Issue& issue) {
  const Access& access = issue.access();
  Prepare(issue, 0, access, issue.lanes, Event::kWrites);
  issue.warp.has_polled = true;
  const int count = access.elements;
  const bool compares = access.in_global == nullptr;
  // Lanes take their turns from one that the seed picks.
  const int turn = static_cast<int>(state_.random() % kWarpSize);
  WithElementType(access, [&]<typename T>(T) {
    using Bits = std::make_unsigned_t<T>;
    ForEachLane(std::rotr(issue.lanes, turn), [&](int place) {
      const int lane = (place + turn) % kWarpSize;
      const auto operand = [&](int index) -> RegisterOf<T>& {
        return issue.operand<RegisterOf<T>>(1 + index)[lane];
      };
      const Combine combine =
          targets_.shared >> lane & 1 ? access.in_shared : access.in_global;
      std::array<Bits, 16 / sizeof(T)> old = {};
      std::memcpy(old.data(), targets_.data[lane], access.bytes());
      auto updated = old;
      bool matches = true;
      for (int i = 0; i < count; ++i) {
        const auto given = static_cast<Bits>(operand(count + i));
        matches &= old[i] == given;
        updated[i] = compares ? operand(2 * count + i) : combine(old[i], given);
      }
      if (checker_.lanes() >> lane & 1) {
        checker_.Update(lane, access.bytes(), !access.only_exchanges);
      }
      if (matches || !compares) {
        std::memcpy(targets_.data[lane], updated.data(), access.bytes());
        state_.changes += updated != old;
      }
      for (int i = 0; i < count; ++i) operand(i) = old[i];
    });
  });
}

void MemoryUnit::LoadMatrix(const Issue& issue) {
  Read(issue, 0, issue.access(), RowLanes(issue.instruction));
  ForEachMatrixElement(issue, [&](std::byte* half, int row, int offset) {
    std::memcpy(half, targets_.data[row] + offset, 2);
  });
}

void MemoryUnit::StoreMatrix(const Issue& issue) {
  LaneBytes rows;
  ForEachMatrixElement(issue, [&](std::byte* half, int row, int offset) {
    std::memcpy(&rows[row][offset], half, 2);
  });
  Write(issue, issue.access(), RowLanes(issue.instruction), rows);
}

uint64_t MemoryUnit::Peek(const Issue& issue, int lane, uint64_t address,
                          int bytes) {
  targets_.addresses[lane] = address;
  map_.Locate(issue.warp, issue.frame, issue.instruction.line,
              {.element_bytes = 1}, bytes, /*writes=*/false, LaneBit(lane),
              targets_);
  uint64_t value = 0;
  std::memcpy(&value, targets_.data[lane], bytes);
  return value;
}

}  // namespace sluice::sim::ptx
