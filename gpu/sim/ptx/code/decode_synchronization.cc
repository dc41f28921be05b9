// Decodes barriers, fences, and the operations that a warp does together.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "sluice/gpu/sim/ptx/code/decode.h"

namespace sluice::sim::ptx {
namespace {

// Starts with every operand unused.
class CollectiveBuilder {
 public:
  CollectiveBuilder(Emitter& emitter, size_t operands) : emitter_(emitter) {
    // Without .sync they have no mask, and are gone from sm_70 on.
    if (!emitter.opcode().Take("sync")) {
      if (emitter.module().text().target < 70) emitter.Unsupported();
      emitter.Invalid("it needs .sync");
    }
    emitter.ExpectOperands(operands);
    uses_.resize(kCollectiveOperandCount, {emitter.Constant(0, Type::kB32)});
    Read(kMembers, operands - 1, Type::kB32);
    uses_[kWordResult] = {emitter.Temporary(Type::kB32), true};
    uses_[kPredicateResult] = {emitter.Temporary(Type::kPred), true};
  }

  void Read(CollectiveOperand role, size_t operand, Type type) {
    uses_[role].id = emitter_.Source(emitter_.term(operand), type);
    if (role == kValue) value_bytes_ = BytesOf(type);
  }

  // From the first operand, which may be `d|p`.
  void Write(Type type, bool may_be_pair = false) {
    const Operand& results = emitter_.operand(0);
    const bool is_pair = may_be_pair && results.kind == Operand::Kind::kPair;
    uses_[type == Type::kPred ? kPredicateResult : kWordResult].id =
        emitter_.Result(is_pair ? results.terms[0] : emitter_.term(0), type);
    if (is_pair) {
      uses_[kPredicateResult].id =
          emitter_.Result(results.terms[1], Type::kPred);
    }
  }

  // The operation is so many places after `first`.
  void Emit(Collective first, std::optional<int> index = 0) {
    if (!index) emitter_.Invalid("it needs a mode");
    emitter_.Emit({.flags = static_cast<uint32_t>(first) + *index,
                   .detail = value_bytes_,
                   .action = Action::kCollective},
                  std::move(uses_));
  }

 private:
  Emitter& emitter_;
  Uses uses_;
  uint32_t value_bytes_ = 4;
};

void DecodeShuffle(Emitter& emitter) {
  CollectiveBuilder shuffle(emitter, 5);
  shuffle.Write(emitter.ExpectType({Type::kB32}), /*may_be_pair=*/true);
  shuffle.Read(kValue, 1, Type::kB32);
  shuffle.Read(kSourceLane, 2, Type::kB32);
  shuffle.Read(kLaneBounds, 3, Type::kB32);
  shuffle.Emit(Collective::kShuffleUp,
               emitter.opcode().TakeOneOf({"up", "down", "bfly", "idx"}));
}

void DecodeVote(Emitter& emitter) {
  CollectiveBuilder vote(emitter, 3);
  const auto mode = emitter.opcode().TakeOneOf({"all", "any", "uni", "ballot"});
  vote.Write(emitter.ExpectType({mode == 3 ? Type::kB32 : Type::kPred}));
  vote.Read(kValue, 1, Type::kPred);
  vote.Emit(Collective::kAll, mode);
}

void DecodeMatch(Emitter& emitter) {
  emitter.Require(70, 60);
  CollectiveBuilder match(emitter, 3);
  const auto mode = emitter.opcode().TakeOneOf({"any", "all"});
  match.Write(Type::kB32, /*may_be_pair=*/mode == 1);
  match.Read(kValue, 1, emitter.ExpectType({Type::kB32, Type::kB64}));
  match.Emit(Collective::kMatchAny, mode);
}

void DecodeWarpReduction(Emitter& emitter) {
  emitter.Require(80, 70);
  CollectiveBuilder reduction(emitter, 3);
  const auto mode =
      emitter.opcode().TakeOneOf({"add", "min", "max", "and", "or", "xor"});
  const Type type = mode >= 3 ? emitter.ExpectType({Type::kB32})
                              : emitter.ExpectType({Type::kU32, Type::kS32});
  reduction.Write(type);
  reduction.Read(kValue, 1, type);
  if (type == Type::kS32 && mode > 0) {
    reduction.Emit(Collective::kMinSigned, *mode - 1);
  } else {
    reduction.Emit(Collective::kAdd, mode);
  }
}

void DecodeBarrier(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  if (opcode.Has("cluster")) emitter.Unsupported();
  if (opcode.family() == "bar" && opcode.Take("warp")) {
    CollectiveBuilder(emitter, 1).Emit(Collective::kSyncWarp);
    return;
  }
  opcode.Take("cta");
  const bool is_aligned = opcode.family() == "bar" || opcode.Take("aligned");
  std::optional<int> kind = opcode.TakeOneOf({"sync", "arrive", "red"});
  const bool reduces = kind == 2;
  if (reduces) kind = opcode.TakeOneOf({"sync", "arrive", "popc", "and", "or"});
  if (!kind || (reduces && kind < 2)) emitter.Invalid("it needs an operation");

  const size_t first = reduces ? 1 : 0;
  const size_t least = reduces ? 3 : 1;
  const bool has_threads = kind == 1 || emitter.operand_count() > least;
  emitter.ExpectOperands(least + has_threads);
  const Term& number = emitter.term(first);
  if (number.kind == Term::Kind::kInteger && number.bits > 15) {
    emitter.Invalid("barriers are numbered from 0 to 15");
  }
  const RegisterId zero = emitter.Constant(0, Type::kU32);
  Uses uses = {
      {emitter.Source(number, Type::kU32)}, {zero}, {zero}, {kAlwaysTrue}};
  if (has_threads) {
    const Term& threads = emitter.term(first + 1);
    if (threads.kind == Term::Kind::kInteger &&
        (threads.bits % kWarpSize != 0 || (kind == 1 && threads.bits == 0))) {
      emitter.Invalid("the count of threads must be a positive multiple of 32");
    }
    uses[kBarrierThreads] = {emitter.Source(threads, Type::kU32)};
  }
  if (reduces) {
    const Type type =
        emitter.ExpectType({kind == 2 ? Type::kU32 : Type::kPred});
    uses[kBarrierResult] = {emitter.Result(emitter.term(0), type), true};
    uses[kBarrierVote] = {
        emitter.Source(emitter.term(emitter.operand_count() - 1), Type::kPred)};
  }
  emitter.Emit({.flags = static_cast<uint32_t>(*kind),
                .detail = is_aligned,
                .action = Action::kBarrier},
               std::move(uses));
}

void DecodeFence(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  if (opcode.Take("proxy")) {
    // Whatever uses another proxy is refused, so there is nothing to order.
    if (opcode.family() == "fence" && opcode.Take("async")) {
      emitter.Require(90, 80);
      opcode.TakeOneOf({"global", "shared::cta", "shared::cluster"});
    } else if (!opcode.Take("alias")) {
      emitter.Unsupported();
    }
    if (!opcode.left().empty()) emitter.Unsupported();
    return emitter.ExpectOperands(0);
  }
  if (opcode.Has("mbarrier_init")) emitter.Unsupported();
  std::optional<int> scope;
  if (opcode.family() == "membar") {
    scope = opcode.TakeOneOf({"cta", "cta", "gl", "sys"});
  } else {
    emitter.Require(70, 60);
    opcode.TakeOneOf({"sc", "acq_rel", "acquire", "release"});
    scope = opcode.TakeOneOf({"cta", "cluster", "gpu", "sys"});
  }
  if (!scope) emitter.Invalid("it needs a scope");
  emitter.ExpectOperands(0);
  emitter.Emit({.detail = *scope >= 2, .action = Action::kFence}, {});
}

}  // namespace

bool DecodeSynchronization(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  const std::string_view family = opcode.family();
  if (family == "shfl") {
    DecodeShuffle(emitter);
  } else if (family == "vote") {
    DecodeVote(emitter);
  } else if (family == "match") {
    DecodeMatch(emitter);
  } else if (family == "redux") {
    DecodeWarpReduction(emitter);
  } else if (family == "elect") {
    emitter.Require(90, 80);
    CollectiveBuilder election(emitter, 2);
    election.Write(Type::kB32, /*may_be_pair=*/true);
    election.Emit(Collective::kElect);
  } else if (family == "bar" || family == "barrier") {
    DecodeBarrier(emitter);
  } else if (family == "fence" || family == "membar") {
    DecodeFence(emitter);
  } else if (family == "activemask") {
    emitter.ExpectOperands(1);
    const Type type = emitter.ExpectType({Type::kB32});
    emitter.Emit({.action = Action::kActiveMask},
                 {{emitter.Result(emitter.term(0), type), true}});
  } else if (family == "nanosleep") {
    emitter.Require(70, 63);
    emitter.ExpectOperands(1);
    emitter.Source(emitter.term(0), emitter.ExpectType({Type::kU32}));
    emitter.Emit({.action = Action::kSleep}, {});
  } else if (family == "griddepcontrol") {
    // A launch never starts before the one before it has ended.
    emitter.Require(90, 78);
    emitter.ExpectOperands(0);
    if (!opcode.TakeOneOf({"wait", "launch_dependents"})) {
      emitter.Invalid("it needs an action");
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace sluice::sim::ptx
