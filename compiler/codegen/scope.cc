#include "sluice/compiler/codegen/scope.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace sluice::compiler {

using absl::StrAppend;
using absl::StrCat;

Scope::Ids Scope::Needed(const Ids& roots) const {
  std::vector<bool> is_wanted(states_.size());
  for (const int root : roots) is_wanted[root] = true;
  Ids needed;
  for (int id = static_cast<int>(states_.size()); id-- > 0;) {
    if (!is_wanted[id] || states_[id].is_declared) continue;
    needed.push_back(id);
    const Statement& statement = (*statements_)[id];
    if (statement.stored != kNoStatement) is_wanted[statement.stored] = true;
    if (!states_[id].place.empty()) continue;
    for (const int used : statement.expression.uses) is_wanted[used] = true;
  }
  return {needed.rbegin(), needed.rend()};
}

std::string Scope::Write(const Ids& roots) {
  std::string text;
  // Neighbours that share a guard go into one block, after their declarations.
  std::string guarded;
  int guard = kNoStatement;
  const auto switch_to = [&](int next) {
    if (next != guard && !guarded.empty()) {
      text += If(VariableOf(guard), guarded);
      guarded.clear();
    }
    guard = next;
  };
  for (const int id : Needed(roots)) {
    const Statement& statement = (*statements_)[id];
    const std::string& place = states_[id].place;
    const std::string& value =
        place.empty() ? statement.expression.text : place;
    switch_to(place.empty() ? statement.guard : kNoStatement);
    if (statement.kind == Statement::Kind::kStore) {
      StrAppend(guard == kNoStatement ? &text : &guarded, value, " = ",
                VariableOf(statement.stored), ";\n");
    } else if (guard == kNoStatement) {
      StrAppend(&text, "const ", statement.type, " v", id, " = ", value, ";\n");
    } else {
      StrAppend(&text, statement.type, " v", id, " = {};\n");
      StrAppend(&guarded, "v", id, " = ", value, ";\n");
    }
    states_[id].is_declared = true;
  }
  switch_to(kNoStatement);
  return text;
}

std::string Scope::Hoist(const Ids& roots, LoopSet loops) {
  Ids fixed = Needed(roots);
  std::erase_if(fixed, [&](int id) {
    const Statement& statement = (*statements_)[id];
    return statement.kind == Statement::Kind::kStore ||
           (statement.expression.loops & loops) != 0;
  });
  return Write(fixed);
}

Scope::Ids Scope::WorthKeeping(const Ids& roots, LoopSet loops) const {
  const auto varies = [&](int id) {
    return ((*statements_)[id].expression.loops & loops) != 0;
  };
  Ids kept = Needed(roots);
  std::vector<bool> is_used(states_.size());
  for (const int id : kept) {
    if (!varies(id) || IsAtHand(id)) continue;
    const Statement& statement = (*statements_)[id];
    if (statement.stored != kNoStatement) is_used[statement.stored] = true;
    for (const int used : statement.expression.uses) is_used[used] = true;
  }
  std::erase_if(kept, [&](int id) {
    const Statement& statement = (*statements_)[id];
    return !is_used[id] || varies(id) || IsAtHand(id) || statement.bytes == 0 ||
           statement.chain_work == 0;
  });
  return kept;
}

std::string VariableOf(int id) { return StrCat("v", id); }

std::string If(std::string_view condition, std::string_view statements) {
  if (statements.empty()) return "";
  return StrCat(condition.empty() ? "" : StrCat("if (", condition, ") "), "{\n",
                statements, "}\n");
}

std::string TakeApart(std::string_view number,
                      const std::vector<Counter>& counters) {
  std::string text;
  int64_t stride = 1;
  for (size_t i = counters.size(); i-- > 0; stride *= counters[i].extent) {
    const auto& [name, extent, step] = counters[i];
    StrAppend(&text, "const Index ", name, " = Natural(", number, ")",
              stride > 1 ? StrCat(" / ", stride) : "",
              i > 0 ? StrCat(" % ", extent) : "",
              step > 1 ? StrCat(" * ", step) : "", ";\n");
  }
  return text;
}

}  // namespace sluice::compiler
