// What the verifier refuses in control flow, and the limits of the format.

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/tests/support/testing.h"
#include "sluice/thunks/format/format_limits.h"
#include "sluice/thunks/program.pb.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::test {
namespace {

using B = ProgramBuilder;

// `body` gets an s32 scalar and a writable f32[2,2].
absl::Status Check(
    const std::function<void(B&, const Value&, const Value&)>& body) {
  ProgramBuilder b("p");
  const Value i = b.Parameter("i", S32({}));
  body(b, i, b.Parameter("y", F32({2, 2}), {.donatable = true}));
  return b.Build().status();
}

TEST(Verifier, AStartNeedsItsDoneOnEveryPath) {
  const auto start = [](B& b, const Value& y) {
    b.NameNext("start");
    return b.HostExecuteStart("f", {y});
  };
  for (const auto& body :
       std::vector<std::function<void(B&, const Value&, const Value&)>>{
           [&](B& b, const Value& i, const Value& y) {
             const Pending call = start(b, y);
             b.Switch(i, {[&] { b.HostExecuteDone(call); }, [] {}});
           },
           [&](B& b, const Value& i, const Value& y) {
             Pending call;
             b.Switch(i, {[] {}, [] {}, [&] { call = start(b, y); }});
             b.HostExecuteDone(call);
           },
           [&](B& b, const Value& i, const Value& y) {
             const Pending call = start(b, y);
             b.While([&] { return i; }, [&] { b.HostExecuteDone(call); });
           }}) {
    EXPECT_TRUE(
        Fails(Check(body), kPrecondition, "on some path 'start' has no Done"));
  }
  Ok(Check([&](B& b, const Value& i, const Value& y) {
    const Pending call = start(b, y);
    const auto done = [&] { b.HostExecuteDone(call); };
    b.Switch(i, {done, done});
  }));
  Ok(Check([&](B& b, const Value& i, const Value& y) {
    Pending call;
    b.While(
        [&] {
          call = start(b, y);
          return i;
        },
        [&] { b.HostExecuteDone(call); });
    b.HostExecuteDone(call);
  }));
}

TEST(Verifier, ASliceIsOwnedIfAnyPathHasItPending) {
  const std::string program = R"(format_version: 1
    allocations { name: "i" kind: PARAMETER shape { type: "s32" } }
    allocations { name: "a" shape { type: "s32" } }
    allocations { name: "b" shape { type: "s32" } }
    thunks { conditional { selector { allocation: "i" }
      branches { thunks { name: "to_a" copy_start { source { allocation: "i" } destination { allocation: "a" } } } }
      branches { thunks { name: "to_b" copy_start { source { allocation: "i" } destination { allocation: "b" } } } }
    } })";
  const std::string done = " thunks { copy_done {} }";
  for (const std::string name : {"a", "b"}) {
    const std::string reads =
        " thunks { while_loop { predicate { allocation: '" + name + "' } } }";
    Ok(Program::Parse(absl::StrCat(program, done, reads)));
    EXPECT_TRUE(Fails(Program::Parse(absl::StrCat(program, reads, done)),
                      kInvalid, "'to_" + name + "' may still be writing"));
  }
}

TEST(Verifier, ChecksSelectorsWindowsAndChannels) {
  const std::vector<std::pair<
      std::function<void(B&, const Value&, const Value&)>, const char*>>
      cases = {
          {[](B& b, const Value&, const Value& y) {
             b.While([&] { return y; }, [] {});
           },
           "not one pred or s32"},
          {[](B& b, const Value& i, const Value&) { b.If(i, [] {}); },
           "needs a pred"},
          {[](B& b, const Value& i, const Value&) { b.Switch(i, {}); },
           "no branch"},
          {[](B& b, const Value& i, const Value&) {
             b.Switch(b.Slice(i, 0, {ElementType::kPred, {}}), {[] {}});
           },
           "2 branches, but it has 1"},
          {[](B& b, const Value& i, const Value& y) {
             b.DynamicSlice(y, {i, i}, {1, 3});
           },
           "not a window of"},
          {[](B& b, const Value& i, const Value& y) {
             b.DynamicSlice(y, {i}, {1, 1});
           },
           "needs 2 starts"},
          {[](B& b, const Value& i, const Value& y) {
             b.DynamicSlice(y, {i, y}, {1, 1});
           },
           "all s32 or all s64"},
          {[](B& b, const Value& i, const Value& y) {
             b.DynamicUpdateSlice(y, y, {i, i});
           },
           "overlaps"},
          {[](B& b, const Value& i, const Value& y) {
             b.DynamicUpdateSlice(y, b.Temporary(F32({1, 1})),
                                  {i, b.Slice(y, 0, S32({}))});
           },
           "holds the start"},
          {[](B& b, const Value& i, const Value&) {
             b.CustomCall(
                 "c", {b.Temporary(S32({}), MemoryKind::kUnpinnedHost)}, {});
           },
           "device or pinned_host"},
          {[](B& b, const Value&, const Value& y) {
             b.NameNext("first");
             b.Send(4, y);
             b.SendDone(4);
             b.Send(4, y);
             b.SendDone(4);
           },
           "thunk 'send.2': channel 4 is a duplicate: 'first' has it too"},
          {[](B& b, const Value& i, const Value& y) {
             b.Send(4, i);
             b.Recv(4, y);
           },
           "channel 4 is a duplicate"},
      };
  for (const auto& [body, error] : cases)
    EXPECT_TRUE(Fails(Check(body), kInvalid, error));
}

TEST(Verifier, ANestedProgramIsVerifiedWithItsParent) {
  EXPECT_TRUE(Fails(Program::Parse(R"(format_version: 1
    thunks { name: "outer" host_execute_start { executable { program {
      format_version: 1 name: "inner" thunks { copy_done {} } } } } }
    thunks { host_execute_done {} })"),
                    kPrecondition,
                    "thunk 'outer': program 'inner': thunk 'copy_done.0'"));
}

TEST(Verifier, ANestedProgramWithAnUnknownFieldCanStillBeSavedAsText) {
  ProgramProto proto;
  proto.set_format_version(1);
  HostExecutableProto& executable =
      *proto.add_thunks()->mutable_host_execute_start()->mutable_executable();
  ASSERT_TRUE(
      executable.mutable_program()->ParseFromString("\x08\x01\x78\x01"));
  proto.add_thunks()->mutable_host_execute_done();
  const Program program = Ok(Program::FromProto(proto));
  EXPECT_EQ(Ok(Program::Parse(program.ToText())).ToBinary(),
            program.ToBinary());
}

TEST(Limits, NestingIsBoundedWhateverNests) {
  const auto nest = [](int levels, bool programs) {
    ProgramProto proto;
    proto.set_format_version(1);
    for (auto* thunks = proto.mutable_thunks(); levels-- > 0;) {
      if (!programs) {
        thunks = thunks->Add()->mutable_loop()->mutable_body();
        continue;
      }
      ProgramProto& inner = *thunks->Add()
                                 ->mutable_host_execute_start()
                                 ->mutable_executable()
                                 ->mutable_program();
      thunks->Add()->mutable_host_execute_done();
      inner.set_format_version(1);
      thunks = inner.mutable_thunks();
    }
    return Program::Parse(proto.SerializeAsString());
  };
  for (const bool programs : {false, true}) {
    Ok(Program::Parse(Ok(nest(internal::kMaxNesting, programs)).ToText()));
    EXPECT_TRUE(Fails(nest(internal::kMaxNesting + 1, programs), kInvalid,
                      "the limit is 64 levels"));
    EXPECT_TRUE(Fails(nest(500, programs), kInvalid, "nested too deeply"));
  }
}

// Each level takes two passes to settle, so the work doubles with the depth.
void Intricate(B& b, const Value& y, int depth) {
  if (depth == 0) return;
  const Pending call = b.HostExecuteStart("f", {y});
  b.Loop(2, [&] {
    Intricate(b, y, depth - 1);
    b.HostExecuteDone(call);
    b.HostExecuteStartAgain(call);
  });
  b.HostExecuteDone(call);
}

TEST(Limits, NestedProgramsShareTheVerifiersBudget) {
  EXPECT_TRUE(Fails(
      Check([](B& b, const Value&, const Value& y) { Intricate(b, y, 40); }),
      kInvalid, "too intricate"));
  ProgramBuilder inner("inner");
  Intricate(inner, inner.Parameter("y", F32({})), 11);
  const Program nested = Ok(inner.Build());
  EXPECT_TRUE(Fails(Check([&](B& b, const Value& i, const Value&) {
                      for (int copy = 0; copy < 200; ++copy)
                        b.HostExecuteDone(b.HostExecuteStart(nested, {i}));
                    }),
                    kInvalid, "too intricate"));
}

// The thunks have no kind, so a parser that built them would say that instead.
TEST(Limits, TooManyThunksAreRefusedBeforeTheyAreBuilt) {
  for (const auto& [start, thunk] :
       {std::pair<std::string, std::string>("\x08\x01", {"\x2a\x00", 2}),
        {"format_version: 1", " thunks{}"}}) {
    std::string contents = start;
    for (int i = 0; i <= internal::kMaxThunks; ++i) contents += thunk;
    EXPECT_TRUE(Fails(Program::Parse(contents + "\xff"), kInvalid,
                      "more than 2000000 thunks"));
  }
}

}  // namespace
}  // namespace sluice::test
