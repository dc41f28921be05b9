// Proves the race checker on the real backend: the simulator drops each stream
// wait in turn, and brute force says whether that left a race.

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/checker/operation_log.h"
#include "sluice/gpu/sim/checker/reachability.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/tests/checker/harness.h"
#include "sluice/tests/checker/random.h"
#include "sluice/tests/checker/random_case.h"
#include "sluice/tests/checker/watchdog.h"
#include "sluice/tests/checker/workloads.h"

namespace sluice::checker {
namespace {

using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

struct Tally {
  int64_t ignored = 0;
  int64_t reported = 0;
  // Such as "compute after upload: cuLaunchKernel", which names the wait that
  // was dropped and the call that was refused.
  std::set<std::string> reports;
};

// Returns false if the run had fewer than k waits, and so was left as it is.
bool IgnoreWait(const Workload& workload, uint64_t seed, int64_t k,
                Tally& tally) {
  const auto simulator = workload.MakeSimulator(
      {.seed = seed, .keep_log = true, .check_kernels = false});
  simulator->IgnoreStreamWait(k);
  const Report report = workload.Run(simulator);
  const sim::OperationLog log = simulator->log();
  const auto races = sim::Races(log);
  const auto findings = simulator->findings();
  tally.ignored += log.ignored_wait.has_value();

  EXPECT_THAT(report.wrong, IsEmpty());
  if (findings.empty()) {
    EXPECT_THAT(races, IsEmpty());
    EXPECT_THAT(report.errors, IsEmpty());
    return log.ignored_wait.has_value();
  }
  const sim::Finding& finding = findings.front();
  if (!log.ignored_wait || finding.kind != sim::Finding::Kind::kRace) {
    ADD_FAILURE() << finding.message;
    return false;
  }
  // The report names a real race, and none came before it.
  EXPECT_TRUE(races.contains({finding.earlier->id, finding.operation.id}))
      << finding.message;
  for (const auto& [earlier, later] : races) {
    EXPECT_EQ(later, finding.operation.id) << finding.message;
  }
  ++tally.reported;
  tally.reports.insert(absl::StrCat(log.ignored_wait->wait.stream, " after ",
                                    log.ignored_wait->record.stream, ": ",
                                    finding.operation.call));
  return true;
}

void IgnoreEveryWait(const Workload& workload, uint64_t seed, Tally& tally) {
  Watchdog watchdog;
  for (int64_t k = 1;; ++k) {
    SCOPED_TRACE(watchdog.Begin(
        absl::StrCat(workload.name, " with seed ", seed, " and no wait ", k)));
    if (!IgnoreWait(workload, seed, k, tally)) return;
  }
}

void Record(const Tally& tally) {
  testing::Test::RecordProperty("ignored", tally.ignored);
  testing::Test::RecordProperty("reported", tally.reported);
}

TEST(IgnoredWaitTest, EveryKindOfWaitIsMissedUnderEverySchedule) {
  const std::map<std::string, std::set<std::string>> expected = {
      {"Upload", {"compute after upload: cuMemcpyDtoDAsync"}},
      {"Offload",
       {"offload after compute: cuMemcpyDtoHAsync",
        "compute after upload: cuLaunchKernel"}},
      {"Pipeline", {"compute after offload: cuLaunchKernel"}},
      {"Donation", {"compute after copy: cuLaunchKernel"}},
      {"MemoryReuse",
       {"release after compute: cuMemFreeAsync",
        "release after copy: cuMemFreeAsync"}},
      {"Streams",
       {"compute1 after compute: cuLaunchKernel",
        "compute after compute1: cublasLtMatmul"}},
      {"ExternalStream", {"external after compute: cuMemcpyDtoHAsync"}},
  };
  Tally total;
  for (const uint64_t seed : Seeds(16)) {
    std::map<std::string, Tally> tallies;
    for (const Workload& workload : Workloads()) {
      Tally& tally = tallies[workload.name];
      IgnoreEveryWait(workload, seed, tally);
      total.ignored += tally.ignored;
      total.reported += tally.reported;
    }
    for (const auto& [name, reports] : expected) {
      EXPECT_THAT(tallies[name].reports, IsSupersetOf(reports))
          << name << " with seed " << seed;
    }
  }
  Record(total);
}

TEST(IgnoredWaitTest, RandomCasesAreReportedExactlyWhenTheyRace) {
  Tally tally;
  for (const uint64_t seed : Seeds(10)) {
    IgnoreEveryWait(RandomCase(seed), seed, tally);
  }
  Record(tally);
  // Both verdicts are put to the test.
  EXPECT_GT(tally.reported, 0);
  EXPECT_LT(tally.reported, tally.ignored);
}

TEST(IgnoredWaitTest, UnmodifiedWorkloadsAreClean) {
  Watchdog watchdog;
  for (const uint64_t seed : Seeds(64)) {
    for (const Workload& workload : Workloads()) {
      SCOPED_TRACE(
          watchdog.Begin(absl::StrCat(workload.name, " with seed ", seed)));
      const auto simulator =
          workload.MakeSimulator({.seed = seed, .keep_log = true});
      const Report report = workload.Run(simulator);
      ASSERT_TRUE(simulator->findings().empty())
          << simulator->findings().front().message;
      ASSERT_THAT(sim::Races(simulator->log()), IsEmpty());
      ASSERT_THAT(report.wrong, IsEmpty());
      ASSERT_THAT(report.errors, IsEmpty());
      ASSERT_GT(report.values_checked, 0);
    }
  }
}

}  // namespace
}  // namespace sluice::checker
