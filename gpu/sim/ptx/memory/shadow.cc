#include "sluice/gpu/sim/ptx/memory/shadow.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace sluice::sim::ptx {
namespace {

// A page, its entry in the map, and the allocator's own words.
constexpr int64_t kBytesOfEmptyPage = sizeof(Shadow::Page) + 64;

// Each run is three words: its first record, the step, and the count.
std::vector<Record> Packed(const std::vector<Record>& cells) {
  std::vector<Record> runs;
  for (size_t i = 0; i < cells.size() && runs.size() < cells.size();) {
    const Record step = i + 1 < cells.size() ? cells[i + 1] - cells[i] : 0;
    size_t end = i + 1;
    while (end < cells.size() && cells[end] - cells[end - 1] == step) ++end;
    runs.insert(runs.end(), {cells[i], step, static_cast<Record>(end - i)});
    i = end;
  }
  runs.shrink_to_fit();
  return runs;
}

std::vector<Record> Unpacked(const std::vector<Record>& runs, int shift) {
  std::vector<Record> cells(Shadow::kPageBytes >> shift);
  Record* cell = cells.data();
  for (size_t i = 0; i < runs.size(); i += 3) {
    for (Record j = 0; j < runs[i + 2]; ++j)
      *cell++ = runs[i] + j * runs[i + 1];
  }
  return cells;
}

void AppendRange(std::vector<ByteRange>& ranges, ByteRange range) {
  if (range.begin >= range.end) return;
  if (!ranges.empty() && ranges.back().end == range.begin) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

Shadow::Page& Shadow::FindPage(int64_t number, int shift) {
  const auto [entry, is_new] = pages_.try_emplace(number);
  Page& page = entry->second;
  if (is_new) {
    page.shift = shift;
    own_.bytes += kBytesOfEmptyPage;
    total_.bytes += kBytesOfEmptyPage;
  }
  if (page.packed != 0 || shift < page.shift) {
    const int finer = std::max(page.shift - shift, 0);
    for (int i = 0; i < kColumnCount; ++i) {
      std::vector<Record>& column = page.columns[i];
      if (page.packed >> i & 1) {
        Replace(column, Unpacked(column, page.shift));
        total_.unpacked_bytes += std::ssize(column) * int64_t{sizeof(Record)};
      }
      if (finer == 0) continue;
      std::vector<Record> cells(column.size() << finer);
      for (size_t j = 0; j < cells.size(); ++j) cells[j] = column[j >> finer];
      Replace(column, std::move(cells));
    }
    page.packed = 0;
    page.shift -= finer;
  }
  page.is_hot = true;
  last_number_ = number;
  last_ = &page;
  return page;
}

void Shadow::AddColumn(Page& page, Column column) {
  Replace(page.columns[column], std::vector<Record>(kPageBytes >> page.shift));
}

void Shadow::Replace(std::vector<Record>& column, std::vector<Record> records) {
  const int64_t growth =
      (std::ssize(records) - std::ssize(column)) * int64_t{sizeof(Record)};
  own_.bytes += growth;
  total_.bytes += growth;
  column = std::move(records);
}

void Shadow::Clear() {
  total_.bytes -= own_.bytes;
  total_.touched_bytes -= own_.touched_bytes;
  own_ = {};
  pages_.clear();
  last_number_ = -1;
}

void Shadow::Sweep(absl::FunctionRef<void(std::vector<Record>&)> visit,
                   bool packs) {
  last_number_ = -1;
  for (auto& [number, page] : pages_) {
    for (int i = 0; i < kColumnCount; ++i) {
      std::vector<Record>& column = page.columns[i];
      if (column.empty()) continue;
      const bool was_packed = page.packed >> i & 1;
      std::vector<Record> unpacked;
      if (was_packed) unpacked = Unpacked(column, page.shift);
      std::vector<Record>& cells = was_packed ? unpacked : column;
      visit(cells);
      if (!packs || page.is_hot) continue;
      std::vector<Record> runs = Packed(cells);
      page.packed &= ~(1 << i);
      if (runs.size() < cells.size()) {
        page.packed |= 1 << i;
        Replace(column, std::move(runs));
      } else if (was_packed) {
        Replace(column, std::move(unpacked));
      }
    }
    if (packs) page.is_hot = false;
  }
}

bool Shadow::IsAnyWritten(int64_t begin, int64_t end) {
  if (begin >> kPageShift != last_number_ &&
      !pages_.contains(begin >> kPageShift)) {
    return false;
  }
  const Page& page = PageAt(begin, kPageShift);
  for (size_t cell = page.CellOf(begin); cell <= page.CellOf(end - 1); ++cell) {
    if (page.Get(kWrite, cell) != 0) return true;
  }
  return false;
}

std::vector<ByteRange> Shadow::WithoutWritten(
    const std::vector<ByteRange>& ranges) {
  std::vector<int64_t> numbers;
  if (!ranges.empty()) {
    for (const auto& [number, page] : pages_) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  std::vector<ByteRange> left;
  for (const auto [begin, end] : ranges) {
    int64_t unwritten_from = begin;
    for (auto it = std::ranges::lower_bound(numbers, begin >> kPageShift);
         it != numbers.end() && *it << kPageShift < end; ++it) {
      const Page& page = pages_.at(*it);
      const std::vector<Record>& column = page.columns[kWrite];
      int64_t at = *it << kPageShift;
      for (const Record record :
           page.packed & 1 << kWrite ? Unpacked(column, page.shift) : column) {
        const int64_t next = at + (1 << page.shift);
        if (record != 0) {
          AppendRange(left, {unwritten_from, std::min(at, end)});
          unwritten_from = std::max(unwritten_from, next);
        }
        at = next;
      }
    }
    AppendRange(left, {unwritten_from, end});
  }
  return left;
}

}  // namespace sluice::sim::ptx
