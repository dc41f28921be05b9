// Decodes branches, calls, and the ways that a thread can end.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/ptx/code/decode.h"

namespace sluice::sim::ptx {
namespace {

// A table of branches is copied for each use.
constexpr size_t kMostTargets = 1 << 24;

const Label& FindLabel(Emitter& emitter, std::string_view name,
                       bool marks_code) {
  const Label* label = emitter.scopes().FindLabel(name);
  if (label == nullptr || label->marks_code != marks_code) {
    emitter.Invalid("there is no ", marks_code ? "label" : "list", " '", name,
                    "'");
  }
  return *label;
}

void DecodeBranch(Emitter& emitter, std::vector<const Label*>& targets) {
  const auto first = static_cast<uint32_t>(targets.size());
  if (emitter.opcode().family() == "bra") {
    emitter.ExpectOperands(1);
    targets.push_back(&FindLabel(emitter, emitter.term(0).name, true));
    emitter.Emit({.detail = first, .action = Action::kBranch}, {});
    return;
  }
  emitter.ExpectOperands(2);
  const Label& list = FindLabel(emitter, emitter.term(1).name, false);
  if (!emitter.opcode().Take("idx") || list.targets.empty()) {
    emitter.Invalid("it needs .idx and a list of .branchtargets");
  }
  if (first + list.targets.size() > kMostTargets) emitter.Unsupported();
  for (const std::string_view name : list.targets) {
    targets.push_back(&FindLabel(emitter, name, true));
  }
  emitter.Emit({.flags = static_cast<uint32_t>(list.targets.size()),
                .detail = first,
                .action = Action::kBranchIndexed},
               {{emitter.Source(emitter.term(0), Type::kU32)}});
}

// `formal` is null if the callee is not known.
Slot BindPassed(Emitter& emitter, const Term& term, const Declaration* formal,
                bool is_result, Uses& uses) {
  const std::optional<Symbol> symbol = emitter.scopes().Find(term.name);
  const Declaration* declaration = symbol ? symbol->declaration : formal;
  if (declaration == nullptr) emitter.Unsupported();
  if (formal != nullptr && formal->bytes() != declaration->bytes()) {
    emitter.Invalid(term.name, " has ", declaration->bytes(), " bytes, and ",
                    formal->name, " has ", formal->bytes());
  }
  const auto bytes = static_cast<uint32_t>(declaration->bytes());
  if (symbol && symbol->space == Space::kLocal) {
    return {Slot::Kind::kLocal, static_cast<uint32_t>(symbol->place), bytes};
  }
  const Type type = declaration->type;
  if (bytes == 0 || bytes > 8 || std::cmp_not_equal(bytes, BytesOf(type))) {
    emitter.Invalid("this value must be passed in a .param");
  }
  uses.push_back(
      {is_result ? emitter.Result(term, type) : emitter.Source(term, type),
       is_result});
  return {bytes == 8 ? Slot::Kind::kRegister64 : Slot::Kind::kRegister32,
          static_cast<uint32_t>(uses.size() - 1), bytes};
}

// `list` is null if it was left out.
std::vector<Slot> BindPassedList(Emitter& emitter, const Operand* list,
                                 const FunctionText* callee, bool is_result,
                                 Uses& uses) {
  const size_t count = list == nullptr ? 0 : list->terms.size();
  const std::vector<Declaration>* formals = nullptr;
  if (callee != nullptr) {
    formals = is_result ? &callee->results : &callee->parameters;
    if (formals->size() != count) {
      emitter.Invalid(callee->name, " has ", formals->size(),
                      is_result ? " results" : " parameters", ", not ", count);
    }
  }
  std::vector<Slot> slots;
  for (size_t i = 0; i < count; ++i) {
    slots.push_back(BindPassed(emitter, list->terms[i],
                               formals ? &(*formals)[i] : nullptr, is_result,
                               uses));
  }
  return slots;
}

// The driver gives a module a few functions that it only declares.
Action ActionOfExternal(Emitter& emitter, const FunctionText& callee) {
  const size_t count = callee.parameters.size();
  if (callee.name == "vprintf" && count == 2) return Action::kPrint;
  if (callee.name == "__assertfail" && count == 5)
    return Action::kFailAssertion;
  if (callee.name == "malloc" || callee.name == "free" ||
      callee.name.starts_with("cuda") || callee.name.starts_with("__cuda")) {
    RefuseAsUnsupported(emitter.line(), "a call of ", callee.name);
  }
  emitter.Invalid(callee.name, " is declared, but never defined");
}

void DecodeCall(Emitter& emitter) {
  size_t next = 0;
  const auto take_list = [&]() -> const Operand* {
    const bool is_list = next < emitter.operand_count() &&
                         emitter.operand(next).kind == Operand::Kind::kList;
    return is_list ? &emitter.operand(next++) : nullptr;
  };
  const Operand* results = take_list();
  const Term& target = emitter.term(next++);
  const Operand* arguments = take_list();

  Call call;
  Uses uses;
  Action action = Action::kCall;
  const FunctionText* callee = nullptr;
  if (emitter.scopes().Find(target.name)) {
    uses.push_back({emitter.Source(target, Type::kU64)});
    // The last operand names a prototype or a table. Each callee is compared
    // with the call itself when it runs.
    const std::string_view prototype = emitter.term(next++).name;
    if (!emitter.scopes().Find(prototype)) FindLabel(emitter, prototype, false);
  } else if (const auto index = emitter.module().FindFunction(target.name)) {
    call.function = *index;
    callee = &emitter.module().text().functions[*index];
    if (callee->is_kernel) emitter.Invalid(target.name, " is a kernel");
    if (!callee->body) action = ActionOfExternal(emitter, *callee);
  } else {
    emitter.Invalid(target.name, " is not declared");
  }
  emitter.ExpectOperands(next);
  call.arguments = BindPassedList(emitter, arguments, callee, false, uses);
  call.results = BindPassedList(emitter, results, callee, true, uses);
  std::vector<Call>& calls = emitter.draft().function.calls;
  emitter.Emit(
      {.detail = static_cast<uint32_t>(calls.size()), .action = action},
      std::move(uses));
  calls.push_back(std::move(call));
}

}  // namespace

bool DecodeControl(Emitter& emitter, std::vector<const Label*>& targets) {
  const std::string_view family = emitter.opcode().family();
  if (family == "bra" || family == "brx") {
    emitter.opcode().Take("uni");
    DecodeBranch(emitter, targets);
  } else if (family == "call") {
    emitter.opcode().Take("uni");
    DecodeCall(emitter);
  } else if (family == "ret" || family == "exit") {
    if (family == "ret") emitter.opcode().Take("uni");
    emitter.ExpectOperands(0);
    const bool returns = family == "ret" && !emitter.in_kernel();
    emitter.Emit({.action = returns ? Action::kReturn : Action::kExit}, {});
  } else if (family == "trap" || family == "brkpt") {
    emitter.ExpectOperands(0);
    emitter.Emit({.action = Action::kTrap}, {});
  } else if (family == "pmevent") {
    emitter.opcode().Take("mask");
    emitter.ExpectOperands(1);
    emitter.integer(0);
  } else {
    return false;
  }
  return true;
}

}  // namespace sluice::sim::ptx
