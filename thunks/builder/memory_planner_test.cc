// Which values the builder lets share memory.

#include <cstdint>
#include <functional>
#include <vector>

#include "sluice/tests/support/testing.h"
#include "sluice/thunks/program.pb.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::test {
namespace {

constexpr int64_t kCount = 1 << 23;  // Too large for reuse to be put off.
constexpr size_t kBytes = 4 * kCount;

using Body = std::function<void(ProgramBuilder&, const Value&)>;

// Of arrays like the parameter, beside it.
size_t Peak(const Body& body, bool donatable = false,
            const BuildOptions& options = {}) {
  ProgramBuilder b("p");
  body(b, b.Parameter("x", F32({kCount}), {.donatable = donatable}));
  return Ok(b.Build(options)).peak_bytes() / kBytes - 1;
}

void Use(ProgramBuilder& b, const Value& value) {
  b.Kernel("use", {value}, {});
}

// A value that is made and dropped.
void Churn(ProgramBuilder& b, const Value& x) { Use(b, b.Add(x, x)); }

TEST(Planner, AChainNeedsTwoTemporaries) {
  const Body chain = [](ProgramBuilder& b, const Value& first) {
    Value x = first;
    for (int i = 0; i < 100; ++i) x = b.Add(x, x);
  };
  EXPECT_EQ(Peak(chain), 2);
  EXPECT_EQ(Peak(chain, false, {.share_temporaries = false}), 100);
}

TEST(Planner, FreedNeighboursMakeRoomForALargerValue) {
  EXPECT_EQ(Peak([](ProgramBuilder& b, const Value& x) {
              b.Kernel("use", {b.Add(x, x), b.Add(x, x)}, {});
              b.Memset(b.Temporary(F32({3 * kCount})));
            }),
            3);
}

TEST(Planner, SmallValuesDoNotBreakUpTheRoomOfLargeOnes) {
  EXPECT_EQ(Peak([](ProgramBuilder& b, const Value& x) {
              Value small = b.Slice(x, 0, F32({1}));
              Value ahead = b.Add(x, x);
              for (int i = 0; i < 8; ++i) {
                const Value current = std::exchange(ahead, b.Add(x, x));
                small = b.Add(small, b.Slice(current, 0, F32({1})));
                small = b.Add(small, small);
              }
            }),
            2);
}

TEST(Planner, AnAsynchronousCallKeepsItsSlicesUntilItsDone) {
  for (const bool inside : {true, false}) {
    EXPECT_EQ(Peak([&](ProgramBuilder& b, const Value& x) {
                const Pending call = b.HostExecuteStart("f", {b.Add(x, x)});
                if (inside) Churn(b, x);
                b.HostExecuteDone(call);
                Churn(b, x);
              }),
              inside ? 3 : 2);
    EXPECT_EQ(Peak([&](ProgramBuilder& b, const Value& x) {
                const PendingCopy copy = b.CopyStart(
                    b.Add(x, x),
                    b.Temporary(x.shape(), MemoryKind::kPinnedHost));
                if (inside) Churn(b, x);
                b.CopyDone(copy);
                Churn(b, x);
              }),
              inside ? 2 : 1);
  }
}

TEST(Planner, WhatALoopCarriesLivesThroughAllOfIt) {
  const auto peak = [](const std::function<void(ProgramBuilder&, const Value&,
                                                const Value&)>& first) {
    return Peak([&](ProgramBuilder& b, const Value& x) {
      b.Loop(3, [&] {
        const Value value = b.Temporary(x.shape());
        first(b, x, value);
        Use(b, value);
        Churn(b, x);
      });
    });
  };
  using B = ProgramBuilder;
  EXPECT_EQ(peak([](B& b, const Value&, const Value& v) { b.Memset(v); }), 1);
  EXPECT_EQ(peak([](B& b, const Value& x, const Value& v) {
              b.Kernel("add", {x, v}, {v});
            }),
            2);
  EXPECT_EQ(peak([](B& b, const Value&, const Value& v) {
              b.Memset(b.Slice(v, 0, F32({1})));
            }),
            2);
  EXPECT_EQ(peak([](B& b, const Value& x, const Value& v) {
              b.DynamicUpdateSlice(v, b.Slice(x, 0, F32({1})),
                                   {b.Slice(x, 0, S32({}))});
            }),
            2);
  EXPECT_EQ(peak([](B& b, const Value& x, const Value& v) {
              b.Switch(b.Slice(x, 0, S32({})), {[&] { b.Memset(v); }, [] {}});
            }),
            2);
}

TEST(Planner, AValueFromBeforeALoopOutlivesItsLastUseInTheBody) {
  EXPECT_EQ(Peak([](ProgramBuilder& b, const Value& x) {
              const Value before = b.Add(x, x);
              b.Loop(2, [&] {
                Use(b, before);
                Churn(b, x);
              });
            }),
            2);
}

TEST(Planner, BranchesShareButStreamsDoNot) {
  EXPECT_EQ(Peak([](ProgramBuilder& b, const Value& x) {
              b.Switch(b.Slice(x, 0, S32({})),
                       {[&] { Churn(b, x); }, [&] { Churn(b, x); }});
            }),
            1);
  EXPECT_EQ(Peak([](ProgramBuilder& b, const Value& x) {
              for (const int stream : {0, 1, 0, 1}) {
                b.SetStream(stream);
                Churn(b, x);
              }
            }),
            2);
}

TEST(Planner, AResultTakesOverADonatedParameterThatIsDead) {
  const Body in_place = [](ProgramBuilder& b, const Value& x) {
    b.Result("out", b.Add(x, x));
  };
  EXPECT_EQ(Peak(in_place, true), 0);
  EXPECT_EQ(Peak(in_place, false), 1);
  EXPECT_EQ(Peak(in_place, true, {.alias_donations = false}), 1);
  EXPECT_EQ(Peak(
                [](ProgramBuilder& b, const Value& x) {
                  b.Result("out", b.Map("any", {b.Map("any", {x})}));
                },
                true),
            1);
}

TEST(Planner, AResultLeavesAParameterThatIsStillNeeded) {
  using B = ProgramBuilder;
  for (const Body& body :
       std::vector<Body>{[](B& b, const Value& x) {
                           b.Result("out", b.Map("not_in_place", {x}));
                         },
                         [](B& b, const Value& x) {
                           b.Result("out", b.Add(x, x));
                           Use(b, x);
                         },
                         [](B& b, const Value& x) {
                           b.Result("out", b.Add(x, x));
                           b.Result("x", x);
                         },
                         [](B& b, const Value& x) {
                           b.Loop(2, [&] { b.Result("out", b.Add(x, x)); });
                         },
                         [](B& b, const Value& x) {
                           Use(b, x);
                           b.SetStream(1);
                           const Value out = b.Temporary(x.shape());
                           b.Memset(out);
                           b.Result("out", out);
                         }}) {
    EXPECT_EQ(Peak(body, true), 1);
  }
}

}  // namespace
}  // namespace sluice::test
