// A program as text and as a drawing, for people.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "sluice/runtime/base/printable.h"
#include "sluice/thunks/format/footprint.h"
#include "sluice/thunks/format/peak_values.h"
#include "sluice/thunks/format/program_body.h"
#include "sluice/thunks/program.h"

namespace sluice {
namespace {

using internal::Allocation;
using internal::Footprint;
using internal::Interval;
using internal::IntervalMap;
using internal::Printable;
using internal::ProgramBody;
using internal::ThunkEffects;
using internal::ThunkSequence;

ProgramBody BodyOf(const Program& program) {
  absl::StatusOr<ProgramBody> body = ProgramBody::FromProgram(program);
  CHECK_OK(body);
  return *std::move(body);
}

std::string_view RoleOf(const Allocation& allocation) {
  using enum Allocation::Kind;
  if (allocation.kind == kParameter)
    return allocation.donatable ? "donatable" : "parameter";
  if (allocation.kind == kResult) return "result";
  return allocation.kind == kConstant ? "constant" : "temporary";
}

// The rows for the values that make up the temporaries when those are largest.
std::string PeakToString(const ProgramBody& program, MemoryKind kind) {
  constexpr size_t kMostRows = 20;
  const internal::PeakValues peak = FindPeakValues(program, kind);
  if (peak.at == nullptr) return "";
  std::string text =
      absl::StrCat("  the temporaries that are alive at their peak, during '",
                   Printable(peak.at->info().name), "':\n");
  double other_bytes = 0;
  int64_t others = 0;
  for (size_t row = 0; const auto& group : peak.groups) {
    if (row++ >= kMostRows) {
      other_bytes += group.bytes();
      others += group.count;
      continue;
    }
    absl::StrAppendFormat(
        &text, "  %12.0f  %s%s from '%s'\n", group.bytes(),
        group.count > 1 ? absl::StrCat(group.count, " of ") : "",
        group.shape.ToString(), Printable(group.writer));
  }
  if (others > 0) {
    absl::StrAppendFormat(&text, "  %12.0f  in %d more\n", other_bytes, others);
  }
  return text;
}

std::string Quoted(std::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(
          text,
          {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}}),
      "\"");
}

// Finds, among the thunks of one body, those that each directly depends on.
class Dependencies {
 public:
  // By the earlier thunk's id: whether this one reads what that one wrote.
  std::map<int64_t, bool> Add(const Footprint& footprint, int64_t id) {
    std::map<int64_t, bool> edges;
    for (const auto& [resource, interval] : footprint.reads()) {
      resources_[resource].Update(interval, [&](Users& users) {
        if (users.writer >= 0) edges[users.writer] = true;
        users.readers.push_back(id);
        return true;
      });
    }
    for (const auto& [resource, interval] : footprint.writes()) {
      resources_[resource].ForEach(interval, [&](Interval, const Users& users) {
        for (const int64_t reader : users.readers) edges.try_emplace(reader);
        if (users.readers.empty()) edges.try_emplace(users.writer);
      });
      resources_[resource].Assign(interval, {id});
    }
    edges.erase(id);
    return edges;
  }

 private:
  struct Users {
    int64_t writer = -1;
    std::vector<int64_t> readers;  // Since then.
  };

  absl::flat_hash_map<const void*, IntervalMap<Users>> resources_;
};

void Draw(const ProgramBody& program, const ThunkSequence& thunks,
          std::string& dot) {
  Dependencies dependencies;
  for (const auto& thunk : thunks) {
    const int64_t id = thunk->info().id;
    const ThunkEffects effects = thunk->effects();
    const bool on_host = effects.waits_for_host || (effects.starts != nullptr &&
                                                    effects.has_side_effects);
    absl::StrAppend(&dot, "  t", id, " [label=",
                    Quoted(absl::StrReplaceAll(thunk->Line(), {{"; ", "\n"}})),
                    on_host ? ", style=filled" : "", "];\n");
    for (const auto& [from, reads] :
         dependencies.Add(Footprint(program, *thunk), id)) {
      absl::StrAppend(&dot, "  t", from, " -> t", id,
                      reads ? "" : " [style=dashed]", ";\n");
    }
    for (size_t i = 0; i < effects.bodies.size(); ++i) {
      const ThunkSequence& body = effects.bodies[i];
      if (body.empty()) continue;
      absl::StrAppend(&dot, "  subgraph cluster_", id, "_", i, " {\n  label=",
                      Quoted(absl::StrCat(Printable(thunk->info().name), ": ",
                                          BodyName(effects, i))),
                      ";\n");
      Draw(program, body, dot);
      absl::StrAppend(&dot, "  }\n  t", id, " -> t", body.front()->info().id,
                      " [style=dotted];\n");
    }
  }
}

}  // namespace

std::string Program::ToString() const {
  const ProgramBody body = BodyOf(*this);
  std::string text = absl::StrCat("program ", Printable(name()), "\n");
  for (const auto& thunk : body.thunks) text += thunk->ToString(1);
  return text;
}

std::string Program::MemoryPlanToString() const {
  const ProgramBody body = BodyOf(*this);
  absl::flat_hash_map<const Allocation*, std::string> returned;
  for (const auto& [name, allocation, label] : body.results) {
    returned[allocation] = Printable(
        label.empty() ? absl::StrCat(", returned as ", name)
                      : absl::StrCat(", returned as ", label, " (", name, ")"));
  }
  std::string text;
  for (int index = 0; index < internal::kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    std::string rows;
    for (const auto& allocation : body.allocations) {
      if (allocation->memory != kind) continue;
      absl::StrAppendFormat(
          &rows, "  %12d  %-9s  %s %v%s\n", allocation->shape.byte_size(),
          RoleOf(*allocation), Printable(allocation->shown_name()),
          allocation->shape.ToString(), returned[allocation.get()]);
    }
    if (rows.empty()) continue;
    absl::StrAppend(&text, MemoryKindName(kind), " memory: peak ",
                    peak_bytes(kind), " bytes\n", rows,
                    PeakToString(body, kind));
  }
  if (HasLabels(body)) absl::StrAppend(&text, internal::kAdviceOnMemory, "\n");
  return text;
}

std::string Program::ToDot() const {
  const ProgramBody body = BodyOf(*this);
  std::string dot = absl::StrCat("digraph ", Quoted(Printable(name())),
                                 " {\n  node [shape=box];\n");
  Draw(body, body.thunks, dot);
  return dot + "}\n";
}

}  // namespace sluice
