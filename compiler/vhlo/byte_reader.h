// The primitives of MLIR's bytecode. Reading past the end is a Refusal.

#ifndef SLUICE_COMPILER_VHLO_BYTE_READER_H_
#define SLUICE_COMPILER_VHLO_BYTE_READER_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "sluice/compiler/base/refusal.h"

namespace sluice::compiler::vhlo {

class ByteReader {
 public:
  struct Flagged {
    uint64_t value;
    bool flag;
  };

  explicit ByteReader(std::string_view bytes = {}) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

  std::string_view Bytes(uint64_t count) {
    Require(count <= rest_.size(), "the bytecode is cut short");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  uint8_t Byte() { return Bytes(1)[0]; }

  // A variable-length integer. Its first byte has a trailing zero for each byte
  // that follows it.
  uint64_t Unsigned() {
    const uint8_t first = Byte();
    const int more = std::countr_zero(first);
    uint64_t high = 0;
    std::memcpy(&high, Bytes(more).data(), more);
    return more == 8 ? high : high << (7 - more) | first >> (more + 1);
  }

  // The lowest bit is the flag.
  Flagged UnsignedAndFlag() {
    const uint64_t both = Unsigned();
    return {both >> 1, (both & 1) != 0};
  }

  int64_t Signed() {
    const auto [size, negative] = UnsignedAndFlag();
    return static_cast<int64_t>(negative ? ~size : size);
  }

  // The length of a list whose items take at least a byte each.
  size_t Count() {
    const uint64_t count = Unsigned();
    Require(count <= rest_.size(), "a list is longer than the bytecode");
    return count;
  }

  std::string_view Blob() { return Bytes(Unsigned()); }

 private:
  std::string_view rest_;
};

template <typename T>
const T& Lookup(const std::vector<T>& table, uint64_t index) {
  Require(index < table.size(), "the bytecode refers to a missing entry");
  return table[index];
}

}  // namespace sluice::compiler::vhlo

#endif  // SLUICE_COMPILER_VHLO_BYTE_READER_H_
