// The records that are kept beside a range of memory, a few for each cell.
//
// A page is made when it is first touched. Its cells are as large as the
// smallest access to it, and each column appears only when it is needed. A
// coalesced access leaves consecutive records, so a page that has gone cold can
// be packed into runs.

#ifndef SLUICE_GPU_SIM_PTX_MEMORY_SHADOW_H_
#define SLUICE_GPU_SIM_PTX_MEMORY_SHADOW_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim::ptx {

// Its meaning is History's business. 0 is no record.
using Record = uint32_t;

// What all the shadows of a launch take, and what they describe.
struct ShadowUsage {
  int64_t bytes = 0;
  int64_t touched_bytes = 0;
  int64_t unpacked_bytes = 0;  // Since its owner last cleared this.
};

class Shadow {
 public:
  static constexpr int kPageShift = 10;
  static constexpr int64_t kPageBytes = 1 << kPageShift;

  enum Column : uint8_t { kWrite, kFirstSample, kSecondSample, kColumnCount };

  struct Page {
    size_t CellOf(int64_t offset) const {
      return (offset & (kPageBytes - 1)) >> shift;
    }
    Record Get(Column column, size_t cell) const {
      return columns[column].empty() ? 0 : columns[column][cell];
    }

    std::array<std::vector<Record>, kColumnCount> columns;
    uint8_t shift = 0;   // A cell has 2 to this power bytes.
    uint8_t packed = 0;  // A bit for each column.
    bool is_hot = false;
  };

  explicit Shadow(ShadowUsage& total) : total_(total) {}

  // Unpacked, and with cells of at most 2 to the power `shift` bytes.
  Page& PageAt(int64_t offset, int shift) {
    if (offset >> kPageShift == last_number_ && last_->shift <= shift) {
      return *last_;
    }
    return FindPage(offset >> kPageShift, shift);
  }

  void Set(Page& page, Column column, size_t cell, Record record) {
    if (page.columns[column].empty()) AddColumn(page, column);
    page.columns[column][cell] = record;
  }

  void CountTouched(int bytes) {
    own_.touched_bytes += bytes;
    total_.touched_bytes += bytes;
  }

  void Clear();

  // Lets `visit` read every column. With `packs` it may change them too, and
  // those that nothing has touched since the last such sweep are then packed.
  void Sweep(absl::FunctionRef<void(std::vector<Record>&)> visit, bool packs);

  // For a few bytes within one page.
  bool IsAnyWritten(int64_t begin, int64_t end);

  // Removes what has been written from ascending ranges of offsets.
  std::vector<ByteRange> WithoutWritten(const std::vector<ByteRange>& ranges);

 private:
  Page& FindPage(int64_t number, int shift);
  void AddColumn(Page& page, Column column);
  void Replace(std::vector<Record>& column, std::vector<Record> records);

  ShadowUsage& total_;
  ShadowUsage own_;
  absl::node_hash_map<int64_t, Page> pages_;
  int64_t last_number_ = -1;
  Page* last_ = nullptr;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_MEMORY_SHADOW_H_
