// Decodes atomics, and the barriers in shared memory that are made of them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"
#include "sluice/gpu/sim/ptx/code/addressing.h"
#include "sluice/gpu/sim/ptx/code/decode.h"

namespace sluice::sim::ptx {
namespace {

template <typename T>
Combine IntegerAtomic(std::string_view operation) {
  using Bits = uint64_t;
  if (operation == "add") return [](Bits a, Bits b) { return a + b; };
  if (operation == "min") {
    return [](Bits a, Bits b) -> Bits { return std::min<T>(a, b); };
  }
  if (operation == "max") {
    return [](Bits a, Bits b) -> Bits { return std::max<T>(a, b); };
  }
  if (!std::is_same_v<T, uint32_t>) return nullptr;
  if (operation == "inc") {
    return [](Bits a, Bits b) -> Bits { return a >= b ? 0 : a + 1; };
  }
  if (operation == "dec") {
    return [](Bits a, Bits b) { return a == 0 || a > b ? b : a - 1; };
  }
  return nullptr;
}

Combine BitwiseAtomic(std::string_view operation) {
  using Bits = uint64_t;
  if (operation == "and") return [](Bits a, Bits b) { return a & b; };
  if (operation == "or") return [](Bits a, Bits b) { return a | b; };
  if (operation == "xor") return [](Bits a, Bits b) { return a ^ b; };
  if (operation == "exch") return [](Bits, Bits b) { return b; };
  return nullptr;
}

Combine CombineOf(std::string_view operation, Type type, bool global) {
  switch (type) {
    case Type::kB16:
      return nullptr;
    case Type::kB32:
    case Type::kB64:
      return BitwiseAtomic(operation);
    case Type::kB128:
      return operation == "exch" ? BitwiseAtomic(operation) : nullptr;
    case Type::kU32:
      return IntegerAtomic<uint32_t>(operation);
    case Type::kS32:
      return IntegerAtomic<int32_t>(operation);
    case Type::kU64:
      return IntegerAtomic<uint64_t>(operation);
    case Type::kS64:
      return IntegerAtomic<int64_t>(operation);
    default:
      return FloatAtomic(operation, type, global);
  }
}

void DecodeAtomOrRed(Emitter& emitter, bool returns) {
  using enum Type;
  Opcode& opcode = emitter.opcode();
  if (opcode.Has("async")) emitter.Unsupported();
  Access access = {.space = TakeSpace(emitter), .is_strong = true};
  TakeOrdering(emitter, access);
  const int count = TakeVector(emitter);
  const Type type =
      emitter.ExpectType({kB16, kB32, kB64, kB128, kU32, kU64, kS32, kS64, kF16,
                          kF16x2, kBf16, kBf16x2, kF32, kF64});
  if (count > 1 || type == kB128 || type == kBf16 || type == kBf16x2) {
    emitter.Require(90, 78);
  }
  SetElements(emitter, type, count, access);
  const bool is_half =
      KindOf(type) == TypeKind::kAlternate || type == kF16 || type == kF16x2;
  if (is_half && !opcode.Take("noftz")) emitter.Invalid("it needs .noftz");

  if ((!returns && access.acquires) ||
      (count > 1 && access.space == Space::kShared) ||
      (type == kS64 && opcode.Has("add"))) {
    emitter.Invalid("these modifiers do not go together");
  }

  const bool compares = returns && opcode.Take("cas");
  TakeHints(emitter, 2 + returns + compares);
  if (!compares && !opcode.left().empty()) {
    const std::string_view operation = opcode.left().back();
    opcode.Take(operation);
    access.only_exchanges = operation == "exch";
    const bool is_float = is_half || KindOf(type) == TypeKind::kFloat;
    if ((returns || operation != "exch") &&
        (count > 1 ? is_half || (type == kF32 && operation == "add")
                   : !is_float || operation == "add")) {
      access.in_global = CombineOf(operation, type, /*global=*/true);
      access.in_shared = CombineOf(operation, type, /*global=*/false);
    }
  }
  if (compares ? KindOf(type) != TypeKind::kBits || count > 1
               : access.in_global == nullptr) {
    emitter.Invalid("it has no such operation on this type");
  }

  Uses uses = {{BindAddress(emitter, returns ? 1 : 0, access)}};
  if (access.space == Space::kConst || access.space == Space::kLocal) {
    emitter.Invalid("it works on global and shared memory");
  }
  if (returns) {
    for (const RegisterId id :
         emitter.Elements(emitter.operand(0), type, count, true)) {
      uses.push_back({id, true});
    }
  }
  while (uses.size() <= access.elements) {
    uses.push_back({emitter.Temporary(type), true});
  }
  for (int i = 1 + returns; i < 2 + returns + compares; ++i) {
    for (const RegisterId id :
         emitter.Elements(emitter.operand(i), type, count, false)) {
      uses.push_back({id});
    }
  }
  emitter.Emit(
      {.detail = AddAccess(emitter, access), .action = Action::kAtomic},
      std::move(uses));
}

// An mbarrier's word holds the arrivals still pending, above them those that
// each phase expects, and in its top bit the parity of the phase.
constexpr int kCountBits = 20;
constexpr uint64_t kCountMask = (1 << kCountBits) - 1;
constexpr uint64_t kPhaseBit = uint64_t{1} << 63;

uint64_t ArriveAt(uint64_t state, uint64_t count) {
  if ((state & kCountMask) > count) return state - count;
  return ((state ^ kPhaseBit) & ~kCountMask) |
         (state >> kCountBits & kCountMask);
}

uint64_t ArriveAtAndLeave(uint64_t state, uint64_t count) {
  return ArriveAt(state - (count << kCountBits), count);
}

class MemoryBarrierDecoder {
 public:
  explicit MemoryBarrierDecoder(Emitter& emitter)
      : emitter_(emitter),
        opcode_(emitter.opcode()),
        access_{.space = TakeSpace(emitter), .element_bytes = 8} {}

  void Decode() {
    emitter_.Require(80, 70);
    emitter_.ExpectType({Type::kB64});
    // Bytes are expected only of the bulk copies, which are not supported.
    if (opcode_.Has("expect_tx") || opcode_.Has("complete_tx")) {
      emitter_.Unsupported();
    }
    if (opcode_.family() == "cp") {
      ArriveAfterCopies();
    } else if (opcode_.Take("init")) {
      emitter_.ExpectOperands(2);
      Store(emitter_.Evaluate(
          "mul.wide.u32",
          {emitter_.Source(emitter_.term(1), Type::kU32),
           emitter_.Constant(1 + (1 << kCountBits), Type::kU32)}));
    } else if (opcode_.Take("inval")) {
      emitter_.ExpectOperands(1);
      // In cuda::pipeline, only a `match` stands between this and the last
      // waits of the warp's other lanes.
      access_.is_strong = true;
      Store(emitter_.Constant(0, Type::kB64));
    } else if (opcode_.Take("pending_count")) {
      emitter_.ExpectOperands(2);
      const RegisterId low = emitter_.Evaluate(
          "cvt.u32.u64", {emitter_.Source(emitter_.term(1), Type::kB64)});
      emitter_.Emit("and.b32",
                    {emitter_.Result(emitter_.term(0), Type::kU32), low,
                     emitter_.Constant(kCountMask, Type::kU32)});
    } else if (const auto kind = opcode_.TakeOneOf({"arrive", "arrive_drop"})) {
      opcode_.Take("noComplete");
      const bool has_count = emitter_.operand_count() > 2;
      emitter_.ExpectOperands(2 + has_count);
      Arrive(1, emitter_.Result(emitter_.term(0), Type::kB64),
             has_count ? Widened(2) : emitter_.Constant(1, Type::kB64),
             kind == 0 ? ArriveAt : ArriveAtAndLeave);
    } else if (opcode_.TakeOneOf({"test_wait", "try_wait"})) {
      TestPhase();
    } else {
      emitter_.Invalid("PTX has no such instruction");
    }
  }

 private:
  RegisterId Widened(size_t operand) {
    return emitter_.Evaluate(
        "cvt.u64.u32", {emitter_.Source(emitter_.term(operand), Type::kU32)});
  }

  void Emit(Action action, size_t address, Uses uses) {
    uses.insert(uses.begin(), {BindAddress(emitter_, address, access_)});
    emitter_.Emit({.detail = AddAccess(emitter_, access_), .action = action},
                  std::move(uses));
  }

  void Store(RegisterId value) { Emit(Action::kStore, 0, {{value}}); }

  void Arrive(size_t address, RegisterId state, RegisterId count,
              Combine combine) {
    access_.is_strong = access_.releases = true;
    TakeOrdering(emitter_, access_);
    access_.in_global = access_.in_shared = combine;
    Emit(Action::kAtomic, address, {{state, true}, {count}});
  }

  // The copies finish at once, which is one of the times that they may.
  void ArriveAfterCopies() {
    if (!opcode_.Take("async") || !opcode_.Take("mbarrier") ||
        !opcode_.Take("arrive")) {
      emitter_.Invalid("PTX has no such instruction");
    }
    emitter_.ExpectOperands(1);
    emitter_.Emit({.action = Action::kCommit}, {});
    emitter_.Emit({.action = Action::kWaitCopies}, {});
    Arrive(0, emitter_.Temporary(Type::kB64),
           emitter_.Constant(opcode_.Take("noinc") ? 1 : 0, Type::kB64),
           ArriveAt);
  }

  // A phase is over once the parity is no longer its own.
  void TestPhase() {
    if (emitter_.operand_count() != 4) emitter_.ExpectOperands(3);
    access_.is_strong = access_.acquires = true;
    TakeOrdering(emitter_, access_);
    const RegisterId phase =
        opcode_.Take("parity")
            ? emitter_.Evaluate("shl.b64",
                                {Widened(2), emitter_.Constant(63, Type::kU32)})
            : emitter_.Source(emitter_.term(2), Type::kB64);
    const RegisterId state = emitter_.Temporary(Type::kB64);
    Emit(Action::kLoad, 1, {{state, true}});
    emitter_.Emit("setp.lt.s64",
                  {emitter_.Result(emitter_.term(0), Type::kPred),
                   emitter_.Evaluate("xor.b64", {state, phase}),
                   emitter_.Constant(0, Type::kB64)});
  }

  Emitter& emitter_;
  Opcode& opcode_;
  Access access_;
};

}  // namespace

bool DecodeAtomic(Emitter& emitter) {
  const std::string_view family = emitter.opcode().family();
  if (family == "atom" || family == "red") {
    DecodeAtomOrRed(emitter, family == "atom");
  } else if (family == "mbarrier" || family == "cp") {
    MemoryBarrierDecoder(emitter).Decode();
  } else {
    return false;
  }
  return true;
}

}  // namespace sluice::sim::ptx
