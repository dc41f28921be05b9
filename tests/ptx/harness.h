// Turns a sheet of cases into a kernel, runs it, and judges its results.

#ifndef SLUICE_TESTS_PTX_HARNESS_H_
#define SLUICE_TESTS_PTX_HARNESS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sluice/client/client.h"
#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {

// Each block is 8 × 4 × 2 threads, with this much dynamic shared memory.
inline constexpr int kDynamicSharedBytes = 256;

std::string PtxOf(const Sheet& sheet);

// For each case, the results of every thread in turn.
using Results = std::vector<std::vector<uint64_t>>;

absl::StatusOr<Results> Run(Client& client, const Sheet& sheet);

// Describes the first wrong result of each case. Empty if there is none.
std::string Mismatches(const Sheet& sheet, const Results& results);

}  // namespace sluice::test::ptx

#endif  // SLUICE_TESTS_PTX_HARNESS_H_
