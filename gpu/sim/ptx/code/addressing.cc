#include "sluice/gpu/sim/ptx/code/addressing.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace sluice::sim::ptx {

Space TakeSpace(Emitter& emitter) {
  Opcode& opcode = emitter.opcode();
  if (opcode.Take("global")) return Space::kGlobal;
  if (opcode.Take("const")) return Space::kConst;
  if (opcode.Take("local")) return Space::kLocal;
  // Every block is a cluster of its own.
  if (opcode.TakeOneOf({"shared", "shared::cta", "shared::cluster"})) {
    return Space::kShared;
  }
  return opcode.TakeOneOf({"param", "param::entry", "param::func"})
             ? Space::kParam
             : Space::kGeneric;
}

Ordering TakeOrdering(Emitter& emitter, Access& access) {
  Opcode& opcode = emitter.opcode();
  const std::optional<int> semantics =
      opcode.TakeOneOf({"relaxed", "acquire", "release", "acq_rel"});
  const std::optional<int> scope =
      opcode.TakeOneOf({"cta", "cluster", "gpu", "sys"});
  if (semantics) {
    emitter.Require(70, 60);
    access.is_strong = true;
    access.acquires = (*semantics & 1) != 0;
    access.releases = (*semantics & 2) != 0;
  }
  if (scope == 1) emitter.Require(90, 78);
  access.is_block_scoped = scope && *scope < 2;
  return {semantics.has_value(), scope.has_value()};
}

void TakeHints(Emitter& emitter, size_t operands) {
  Opcode& opcode = emitter.opcode();
  opcode.TakeOneOf({"L1::evict_normal", "L1::evict_unchanged",
                    "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  opcode.TakeOneOf({"L2::64B", "L2::128B", "L2::256B"});
  if (opcode.Take("L2::cache_hint")) {
    emitter.Require(80, 74);
    emitter.Source(emitter.term(operands++), Type::kB64);
  }
  emitter.ExpectOperands(operands);
}

int TakeVector(Emitter& emitter) {
  const std::optional<int> vector =
      emitter.opcode().TakeOneOf({"v2", "v4", "v8"});
  return vector ? 2 << *vector : 1;
}

void SetElements(Emitter& emitter, Type type, int count, Access& access) {
  if (BytesOf(type) * count > 16) {
    emitter.Invalid("a vector may have 128 bits before sm_100");
  }
  const bool is_b128 = type == Type::kB128;
  if (is_b128) emitter.Require(70, 83);
  access.element_bytes = is_b128 ? 8 : BytesOf(type);
  access.elements = is_b128 ? 2 : count;
  access.is_signed = KindOf(type) == TypeKind::kSigned;
}

RegisterId BindAddress(Emitter& emitter, size_t operand, Access& access) {
  const Operand& address = emitter.operand(operand);
  if (address.kind != Operand::Kind::kAddress || address.terms[0].negated) {
    emitter.Invalid("operand ", operand + 1, " must be an address");
  }
  const Term& term = address.terms[0];
  const std::optional<Symbol> symbol = emitter.scopes().Find(term.name);
  const Space named = access.space;
  // A kernel's parameters are read as constants are, and a function's are
  // local.
  if (named == Space::kParam) {
    access.space = emitter.in_kernel() ? Space::kConst : Space::kLocal;
  }
  if (term.kind != Term::Kind::kName) {
    if (named != Space::kLocal) {
      emitter.Invalid("only a local address can be a constant");
    }
    return emitter.Source(term, Type::kU64);
  }
  if (!symbol) emitter.Invalid(term.name, " is not declared");
  access.offset = term.bits;
  const Declaration& declaration = *symbol->declaration;
  if (symbol->space == Space::kRegister) {
    access.has_wide_address = BytesOf(declaration.type) == 8;
    if (!access.has_wide_address && access.space != Space::kShared &&
        access.space != Space::kLocal) {
      if (access.space == Space::kConst) {
        RefuseAsUnsupported(emitter.line(), "a 32-bit address of a constant");
      }
      emitter.Invalid("this address must be in a 64-bit register");
    }
    return emitter.Source({.kind = Term::Kind::kName, .name = term.name},
                          access.has_wide_address ? Type::kU64 : Type::kU32);
  }
  if (named != declaration.space &&
      (named != Space::kGeneric || declaration.space == Space::kParam)) {
    emitter.Invalid(term.name, " is in another state space");
  }
  access.space = symbol->space == Space::kParam ? Space::kConst : symbol->space;
  return emitter.AddressOf(*symbol, Type::kU64);
}

uint32_t AddAccess(Emitter& emitter, const Access& access) {
  std::vector<Access>& accesses = emitter.draft().function.accesses;
  accesses.push_back(access);
  return accesses.size() - 1;
}

}  // namespace sluice::sim::ptx
