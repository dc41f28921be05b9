#include "sluice/compiler/codegen/gpu_vectors.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/codegen/totals.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::StrFormat;

bool Mentions(const Affine& x, int loop) {
  return (x.ToExpression().loops & OnlyLoop(loop)) != 0;
}

// Whether `x` is a multiple of `width` plus the loop's counter, or is the same
// for all of the loop.
bool KeepsLanesTogether(const Affine& x, int loop, int64_t width) {
  const Affine rest = x.Without(loop);
  const int64_t stride = x.StrideAlong(loop);
  return !Mentions(rest, loop) &&
         (stride == 0 || (stride == 1 && rest.Divisor() % width == 0));
}

// Whether all the lanes of a vector pass the test, or none does.
bool IsUniform(const Body& body, int test, int loop, int64_t width) {
  if (test == kNoStatement) return true;
  const Statement& statement = body.statements[test];
  const auto is_fixed = [&](int used) {
    return used == statement.guard ||
           (body.statements[used].expression.loops & OnlyLoop(loop)) == 0;
  };
  return std::ranges::all_of(statement.expression.uses, is_fixed) &&
         std::ranges::all_of(statement.bounds,
                             [&](const Affine& bound) {
                               return KeepsLanesTogether(bound, loop, width);
                             }) &&
         IsUniform(body, statement.guard, loop, width);
}

bool IsLate(const Statement& load) {
  return load.kind == Statement::Kind::kLoad &&
         (load.expression.loops & kOnTotals) != 0;
}

}  // namespace

int64_t WidestVector(const Body& body, int loop, const Scope::Ids& ids,
                     const ArgumentOffsets& offsets) {
  std::vector<const Statement*> accesses;
  int largest = 0;
  for (const int id : ids) {
    const Statement& access = body.statements[id];
    if (!access.is_access()) continue;
    accesses.push_back(&access);
    // A thread whose elements took two requests would use half of each sector.
    // That is no loss for an array that is read or written only now and then.
    const LoopSet all = OnlyLoop(static_cast<int>(body.loops.size())) - 1;
    if ((access.expression.loops & all) == all)
      largest = std::max(largest, access.bytes);
  }
  int64_t width = kVectorBytes / (largest == 0 ? 4 : largest);
  const auto suits = [&](const Statement* access) {
    if (!IsUniform(body, access->guard, loop, width) ||
        !KeepsLanesTogether(access->address, loop, width)) {
      return false;
    }
    if (!Mentions(access->address, loop))
      return access->kind == Statement::Kind::kLoad ||
             (access->expression.loops & OnlyLoop(loop)) == 0;
    return !IsLate(*access) &&
           offsets[access->argument] %
                   std::min(kVectorBytes, width * access->bytes) ==
               0;
  };
  while (width > 1 && (width > body.loops[loop].extent ||
                       !std::ranges::all_of(accesses, suits)))
    width /= 2;
  return width;
}

Scope::Ids EarlyLoads(const Body& body, Scope::Ids ids) {
  std::erase_if(ids, [&](int id) {
    return body.statements[id].kind != Statement::Kind::kLoad ||
           IsLate(body.statements[id]);
  });
  return ids;
}

std::string Vectors::Count() const {
  if (!is_ragged()) return "";
  return StrFormat("const int count = Minimum<Index>(%d, %d - first);\n",
                   width_, body_.loops[loop_].extent);
}

bool Vectors::IsVector(const Statement& access) const {
  return width_ > 1 && Mentions(access.address, loop_);
}

int64_t Vectors::WordsOf(int load) const {
  const Statement& access = body_.statements[load];
  return DivideUp(access.bytes * (IsVector(access) ? width_ : 1), 4);
}

std::string Vectors::Declare(const Scope::Ids& loads, int64_t slots) const {
  std::string text;
  for (const int id : loads) {
    const Statement& load = body_.statements[id];
    StrAppend(&text,
              IsVector(load)
                  ? StrFormat("Vector<%s, %d>", load.stored_type(), width_)
                  : load.type,
              " held", id, "[", slots, "] = {};\n");
  }
  return text;
}

// Addresses and guards are worked out for the first lane alone.
std::string Vectors::FirstLane() const {
  return StrCat("const Index lane = 0;\nconst Index i", loop_, " = first;\n");
}

std::string Vectors::Access(Scope& scope, const Statement& access,
                            std::string_view text) const {
  return StrCat(scope.Write(access.expression.uses),
                access.guard == kNoStatement
                    ? text
                    : std::string_view(If(VariableOf(access.guard), text)));
}

std::string Vectors::Load(Scope& scope, const Scope::Ids& loads,
                          std::string_view slot) const {
  Scope inner = scope;
  std::string text;
  LoopSet loops = 0;
  for (const int id : loads) {
    const Statement& load = body_.statements[id];
    const std::string held = StrCat("held", id, "[", slot, "]");
    text += Access(inner, load,
                   IsVector(load)
                       ? StrCat(held, ".Load(&", load.expression.text,
                                is_ragged() ? ", count" : "", ");\n")
                       : StrCat(held, " = ", load.expression.text, ";\n"));
    for (Scope* reader : {&inner, &scope})
      reader->Redirect(id, IsVector(load) ? held + ".Get(lane)" : held);
    loops |= load.expression.loops;
  }
  return If("", (loops & OnlyLoop(loop_)) != 0 ? FirstLane() + text : text);
}

std::string Vectors::Lanes(Scope scope, const Scope::Ids& roots,
                           std::string_view after) const {
  Scope first_lane = scope;
  std::string declarations;
  std::string stores;
  for (const int id : roots) {
    const Statement& store = body_.statements[id];
    if (store.kind != Statement::Kind::kStore || !IsVector(store)) continue;
    StrAppend(&declarations, store.stored_type(), " stored", id, "[", width_,
              "];\n");
    scope.Redirect(id, StrCat("stored", id, "[lane]"));
    stores +=
        Access(first_lane, store,
               StrFormat("Vector<%s, %d>::Store(&%s, stored%d%s);\n",
                         store.stored_type(), width_, store.expression.text, id,
                         is_ragged() ? ", count" : ""));
  }
  if (roots.empty()) return "";
  const std::string lane = StrCat("const Index i", loop_, " = first + lane;\n",
                                  scope.Write(roots), after);
  return StrCat(
      declarations,
      LaneLoop(StrCat(width_), is_ragged() ? If("lane < count", lane) : lane),
      stores.empty() ? "" : If("", FirstLane() + stores));
}

}  // namespace sluice::compiler
