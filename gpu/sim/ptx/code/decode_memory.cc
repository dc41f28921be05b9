// Decodes loads, stores, asynchronous copies and conversions of addresses.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "sluice/gpu/sim/ptx/code/addressing.h"
#include "sluice/gpu/sim/ptx/code/decode.h"

namespace sluice::sim::ptx {
namespace {

// A kernel's parameter that is read by name never changes, so it is a preset.
bool LoadParameter(Emitter& emitter, Type type, const Access& access,
                   const RegisterIds& results) {
  const Term& address = emitter.operand(1).terms[0];
  const std::optional<Symbol> symbol = emitter.scopes().Find(address.name);
  if (!symbol || symbol->space != Space::kParam) return false;
  const uint64_t size = symbol->declaration->bytes();
  uint64_t offset = symbol->place + address.bits;
  // Anything else is a fault, if it runs.
  if (address.bits > size || address.bits + access.bytes() > size ||
      offset % access.bytes() != 0) {
    return false;
  }
  const bool is_wide = access.element_bytes == 8;
  for (const RegisterId result : results) {
    const RegisterId value = emitter.PresetRegister(
        Preset::Kind::kParameter, is_wide ? Type::kB64 : type, offset);
    emitter.Emit(is_wide ? "mov.b64" : "mov.b32", {result, value}).flow =
        Draft::Flow::kSum;
    offset += access.element_bytes;
  }
  return true;
}

void TakeLoadOrStoreOrdering(Emitter& emitter, bool stores, Access& access) {
  Opcode& opcode = emitter.opcode();
  const auto [has_semantics, has_scope] = TakeOrdering(emitter, access);
  if (has_semantics != has_scope ||
      (stores ? access.acquires : access.releases)) {
    emitter.Invalid("it cannot have this order or scope");
  }
  if (has_semantics) {
    if (access.space != Space::kShared) opcode.Take("mmio");
  } else if (opcode.Take("volatile")) {
    access.is_strong = true;
  } else {
    opcode.Take("weak");
    if (stores) {
      opcode.TakeOneOf({"wb", "cg", "cs", "wt"});
    } else {
      opcode.TakeOneOf({"ca", "cg", "cs", "lu", "cv"});
      if (access.space == Space::kGlobal) opcode.Take("nc");
    }
  }
  if (access.is_strong && access.space != Space::kGeneric &&
      access.space != Space::kGlobal && access.space != Space::kShared) {
    emitter.Invalid("only global and shared memory can be volatile or ordered");
  }
}

void DecodeLoadOrStore(Emitter& emitter, bool stores) {
  using enum Type;
  if (emitter.opcode().Has("async") || emitter.opcode().Has("bulk")) {
    emitter.Unsupported();
  }
  Access access = {.space = TakeSpace(emitter)};
  TakeLoadOrStoreOrdering(emitter, stores, access);
  TakeHints(emitter, 2);
  const int count = TakeVector(emitter);
  const Type type =
      emitter.ExpectType({kB8, kB16, kB32, kB64, kB128, kU8, kU16, kU32, kU64,
                          kS8, kS16, kS32, kS64, kF32, kF64});
  SetElements(emitter, type, count, access);
  Uses uses = {{BindAddress(emitter, stores ? 0 : 1, access)}};
  if (stores && access.space == Space::kConst) {
    emitter.Invalid("constants and a kernel's parameters cannot be written");
  }
  const RegisterIds values =
      emitter.Elements(emitter.operand(stores ? 1 : 0), type, count, !stores);
  if (!stores && LoadParameter(emitter, type, access, values)) return;
  for (const RegisterId id : values) uses.push_back({id, !stores});
  emitter.Emit({.detail = AddAccess(emitter, access),
                .action = stores ? Action::kStore : Action::kLoad},
               std::move(uses));
}

void DecodeMatrixTransfer(Emitter& emitter, bool stores) {
  Opcode& opcode = emitter.opcode();
  emitter.Require(stores ? 90 : 75, stores ? 78 : 65);
  const std::optional<int> number = opcode.TakeOneOf({"x1", "x2", "x4"});
  if (!opcode.Take("sync") || !opcode.Take("aligned") || !opcode.Take("m8n8") ||
      !number) {
    emitter.Invalid("it needs .sync, .aligned, .m8n8 and a number");
  }
  emitter.ExpectType({Type::kB16});
  if (emitter.operand(stores ? 1 : 0).kind != Operand::Kind::kVector) {
    emitter.Invalid("its registers must be in braces");
  }
  emitter.ExpectOperands(2);
  // Each lane that gives an address gives that of a row.
  Access access = {
      .space = TakeSpace(emitter), .element_bytes = 4, .elements = 4};
  Uses uses = {{BindAddress(emitter, stores ? 0 : 1, access)}};
  if (access.space != Space::kShared && access.space != Space::kGeneric) {
    emitter.Invalid("it works on shared memory");
  }
  for (const RegisterId id :
       emitter.Elements(emitter.operand(stores ? 1 : 0), Type::kB32,
                        1 << *number, !stores)) {
    uses.push_back({id, !stores});
  }
  emitter.Emit({.flags = (opcode.Take("trans") ? 1U : 0U) | 2U << *number,
                .detail = AddAccess(emitter, access),
                .action = stores ? Action::kStoreMatrix : Action::kLoadMatrix},
               std::move(uses));
}

// The bytes to read: a count, or a predicate that says to read none.
RegisterId BindSourceSize(Emitter& emitter, uint64_t size) {
  const Term& term = emitter.term(3);
  if (term.bits > size) emitter.Invalid("it cannot read more than it copies");
  const std::optional<Symbol> symbol = emitter.scopes().Find(term.name);
  if (!symbol || symbol->declaration->type != Type::kPred) {
    return emitter.Source(term, Type::kU32);
  }
  return emitter.Evaluate("selp.b32", {emitter.Constant(0, Type::kU32),
                                       emitter.Constant(size, Type::kU32),
                                       emitter.Source(term, Type::kPred)});
}

void DecodeAsyncCopy(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  if (!opcode.Take("async")) emitter.Invalid("PTX has no such instruction");
  emitter.Require(80, 70);
  if (const std::optional<int> kind =
          opcode.TakeOneOf({"commit_group", "wait_all", "wait_group"})) {
    emitter.ExpectOperands(kind == 2 ? 1 : 0);
    if (kind != 2) emitter.Emit({.action = Action::kCommit}, {});
    if (kind == 0) return;
    emitter.Emit(
        {.detail = kind == 2 ? static_cast<uint32_t>(emitter.integer(0)) : 0,
         .action = Action::kWaitCopies},
        {});
    return;
  }
  const std::optional<int> cache = opcode.TakeOneOf({"ca", "cg"});
  const uint64_t size = emitter.integer(2);
  if (!cache || !opcode.TakeOneOf({"shared", "shared::cta"}) ||
      !opcode.Take("global") ||
      (size != 16 && (cache == 1 || (size != 4 && size != 8)))) {
    emitter.Invalid(
        "it copies 4, 8 or 16 bytes with .ca, or 16 with .cg, to .shared from "
        ".global");
  }
  const bool has_source_size =
      emitter.operand_count() > (opcode.Has("L2::cache_hint") ? 4 : 3);
  TakeHints(emitter, has_source_size ? 4 : 3);
  Access to = {.space = Space::kShared,
               .element_bytes = 4,
               .elements = static_cast<uint8_t>(size / 4)};
  Access from = to;
  from.space = Space::kGlobal;
  Uses uses = {{BindAddress(emitter, 0, to)},
               {BindAddress(emitter, 1, from)},
               {has_source_size ? BindSourceSize(emitter, size)
                                : emitter.Constant(size, Type::kU32)}};
  emitter.Emit({.detail = AddAccess(emitter, to), .action = Action::kCopyAsync},
               std::move(uses));
  AddAccess(emitter, from);
}

uint64_t WindowOf(Space space) {
  if (space == Space::kShared) return kSharedWindow;
  return space == Space::kLocal ? kLocalWindow : 0;
}

void DecodeAddressConversion(Emitter& emitter) {
  const bool to_space = emitter.opcode().Take("to");
  const Space space = TakeSpace(emitter);
  if (space == Space::kGeneric) emitter.Invalid("it needs a state space");
  emitter.ExpectType({Type::kU64});
  emitter.ExpectOperands(2);
  if (const auto symbol = emitter.scopes().Find(emitter.term(1).name);
      symbol && symbol->space != Space::kRegister &&
      (to_space || symbol->declaration->space != space)) {
    emitter.Invalid("it cannot convert the address of this variable");
  }
  const uint64_t window = WindowOf(
      space == Space::kParam && !emitter.in_kernel() ? Space::kLocal : space);
  emitter
      .Emit("add.u64",
            {emitter.Result(emitter.term(0), Type::kU64),
             emitter.Source(emitter.term(1), Type::kU64),
             emitter.Constant(to_space ? -window : window, Type::kU64)})
      .flow = Draft::Flow::kSum;
}

// Constants have no window of their own, but lie together among the variables.
RegisterId IsAmongConstants(Emitter& emitter, RegisterId address) {
  const RegisterId first =
      emitter.PresetRegister(Preset::Kind::kVariable, Type::kB64, 0);
  return emitter.Evaluate(
      "setp.lt.u64",
      {emitter.Evaluate("sub.u64", {address, first}),
       emitter.Constant(emitter.module().constant_bytes(), Type::kU64)});
}

void DecodeSpaceTest(Emitter& emitter) {
  const Space space = TakeSpace(emitter);
  if (space == Space::kGeneric) emitter.Invalid("it needs a state space");
  if (space == Space::kParam) emitter.Unsupported();
  emitter.ExpectOperands(2);
  const RegisterId result = emitter.Result(emitter.term(0), Type::kPred);
  const RegisterId address = emitter.Source(emitter.term(1), Type::kU64);
  if (space == Space::kConst) {
    emitter.Emit("mov.pred", {result, IsAmongConstants(emitter, address)});
    return;
  }
  const RegisterId top = emitter.Evaluate(
      "and.b64", {address, emitter.Constant(uint64_t{0xff} << 56, Type::kU64)});
  emitter.Emit("setp.eq.u64",
               {result, top, emitter.Constant(WindowOf(space), Type::kU64)});
  if (space == Space::kGlobal) {
    emitter.Emit("xor.pred",
                 {result, result, IsAmongConstants(emitter, address)});
  }
}

void DecodeStackAllocation(Emitter& emitter) {
  emitter.Require(52, 73);
  if (emitter.ExpectType({Type::kU32, Type::kU64}) == Type::kU32) {
    emitter.Unsupported();
  }
  const bool has_alignment = emitter.operand_count() > 2;
  emitter.ExpectOperands(2 + has_alignment);
  const uint64_t alignment = has_alignment ? emitter.integer(2) : 8;
  if (!std::has_single_bit(alignment) || alignment > 1 << 23) {
    emitter.Invalid("an alignment must be a power of two, up to 2^23");
  }
  emitter.Emit(
      {.detail = static_cast<uint32_t>(std::max<uint64_t>(alignment, 8)),
       .action = Action::kGrowStack},
      {{emitter.Result(emitter.term(0), Type::kU64), true},
       {emitter.Source(emitter.term(1), Type::kU64)}});
}

// There is no cache, so a prefetch does nothing and a policy means nothing.
void DecodeCacheHint(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  if (opcode.family() == "createpolicy") {
    emitter.Require(80, 74);
    emitter.ExpectType({Type::kB64});
    opcode.TakeOneOf({"fractional", "range", "cvt"});
    opcode.Take("global");
    emitter.Emit("mov.b64", {emitter.Result(emitter.term(0), Type::kB64),
                             emitter.Constant(0, Type::kB64)});
  } else {
    if (opcode.Has("tensormap")) emitter.Unsupported();
    emitter.ExpectOperands(1);
    Access access = {.space = TakeSpace(emitter)};
    BindAddress(emitter, 0, access);
  }
  while (opcode.TakeOneOf({"L1", "L2", "L2::evict_last", "L2::evict_normal",
                           "L2::evict_first", "L2::evict_unchanged"})) {
  }
}

}  // namespace

bool DecodeMemory(Emitter& emitter) {
  const std::string_view family = emitter.opcode().family();
  if (family == "ld" || family == "ldu" || family == "st") {
    DecodeLoadOrStore(emitter, family == "st");
  } else if (family == "cvta") {
    DecodeAddressConversion(emitter);
  } else if (family == "ldmatrix" || family == "stmatrix") {
    DecodeMatrixTransfer(emitter, family == "stmatrix");
  } else if (family == "cp" && !emitter.opcode().Has("mbarrier")) {
    DecodeAsyncCopy(emitter);
  } else if (family == "alloca") {
    DecodeStackAllocation(emitter);
  } else if (family == "isspacep") {
    DecodeSpaceTest(emitter);
  } else if (family == "prefetch" || family == "prefetchu" ||
             family == "createpolicy") {
    DecodeCacheHint(emitter);
  } else {
    return false;
  }
  return true;
}

}  // namespace sluice::sim::ptx
