#include "sluice/tools/cli/profile_report.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "sluice/runtime/base/printable.h"

namespace sluice::tools {
namespace {

using internal::Printable;
using sim::LaunchRecord;
using Cells = std::vector<std::string>;

// Keeps the order in which rows first appear.
class Tally {
 public:
  void Add(Cells row) {
    const auto [place, is_new] = places_.try_emplace(row, rows_.size());
    if (is_new) rows_.emplace_back(std::move(row), 0);
    ++rows_[place->second].second;
  }

  const std::vector<std::pair<Cells, int64_t>>& rows() const { return rows_; }

 private:
  std::map<Cells, size_t> places_;
  std::vector<std::pair<Cells, int64_t>> rows_;
};

template <typename Figure>
int64_t SumOfCounted(const std::vector<LaunchRecord>& launches, Figure figure) {
  int64_t sum = 0;
  for (const LaunchRecord& launch : launches) {
    if (launch.counted()) sum += figure(launch);
  }
  return sum;
}

std::string Extent(const sim::ptx::Dim3& sizes) {
  auto end = sizes.end();
  while (end - sizes.begin() > 1 && end[-1] == 1) --end;
  return absl::StrJoin(sizes.begin(), end, "x");
}

std::string Share(double share) {
  return share > 0 && share < 0.01 ? "<1%"
                                   : absl::StrFormat("%.0f%%", 100 * share);
}

Cells CellsOf(const LaunchRecord& launch) {
  const sim::ptx::Counts& counts = launch.counts;
  return {Printable(launch.thunk),
          Printable(launch.kernel),
          Extent(launch.grid) + (launch.sampled() ? "*" : ""),
          Extent(launch.block),
          absl::StrCat(launch.multiprocessors()),
          Share(launch.fill()),
          absl::StrCat(counts.warp_instructions),
          absl::StrCat(launch.sector_bytes()),
          launch.operand_bytes > 0 ? absl::StrCat(launch.operand_bytes) : "-",
          absl::StrCat(counts.bank_conflicts),
          absl::StrCat(counts.divergent_branches, "/", counts.branches)};
}

// In characters of UTF-8.
int WidthOf(const std::string& cell) {
  return static_cast<int>(std::ranges::count_if(
      cell, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

// The first two columns hold names, and the rest figures.
std::string Tabulate(const std::vector<Cells>& rows) {
  std::vector<int> widths(rows[0].size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], WidthOf(row[i]));
    }
  }
  std::string text;
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - WidthOf(row[i]), ' ');
      absl::StrAppend(&text, i < 2 ? row[i] + padding : padding + row[i],
                      i + 1 < row.size() ? "  " : "\n");
    }
  }
  return text;
}

}  // namespace

int64_t ProfileReport::sector_bytes() const {
  return SumOfCounted(launches,
                      [](const auto& each) { return each.sector_bytes(); });
}

int64_t ProfileReport::operand_bytes() const {
  return SumOfCounted(launches,
                      [](const auto& each) { return each.operand_bytes; });
}

int64_t ProfileReport::warp_instructions() const {
  return SumOfCounted(
      launches, [](const auto& each) { return each.counts.warp_instructions; });
}

bool ProfileReport::sampled() const {
  return std::ranges::any_of(launches, &LaunchRecord::sampled);
}

std::string ProfileReport::ToString() const {
  Tally counted;
  Tally others;
  for (const LaunchRecord& launch : launches) {
    if (launch.counted()) {
      counted.Add(CellsOf(launch));
    } else {
      others.Add(
          {absl::StrCat(Printable(launch.thunk), " (", Printable(launch.kernel),
                        ", ", launch.operand_bytes, " operand bytes)"),
           launch.not_counted_because});
    }
  }
  std::vector<Cells> rows = {{"thunk", "kernel", "grid", "block", "SMs", "fill",
                              "instructions", "sector bytes", "operand bytes",
                              "conflicts", "divergent", "launches"}};
  int64_t total = 0;
  for (const auto& [cells, count] : counted.rows()) {
    rows.emplace_back(cells).push_back(absl::StrCat(count));
    total += count;
  }
  std::string text = total > 0 ? Tabulate(rows) + "\n" : "";
  for (const auto& [cells, count] : others.rows()) {
    absl::StrAppend(&text, "not counted: ", cells[0],
                    count > 1 ? absl::StrCat(", ", count, " launches") : "",
                    ": ", cells[1], "\n");
  }
  if (sampled()) {
    absl::StrAppend(&text,
                    "* scaled up from a sample of the blocks. The others left "
                    "zeros, so later\n  counts that depend on the data may not "
                    "be those of a real run.\n");
  }
  if (!complete) {
    absl::StrAppend(&text,
                    "a loop was stopped at the step limit, and nothing after "
                    "it is counted\n");
  }
  return absl::StrCat(text, program, ": ", total,
                      total == 1 ? " launch" : " launches", " counted, with ",
                      warp_instructions(), " warp instructions and ",
                      sector_bytes(), " sector bytes for ", operand_bytes(),
                      " operand bytes\n");
}

}  // namespace sluice::tools
