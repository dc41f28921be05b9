#include "sluice/client/nested_binding.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/status_macros.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/format/program_body.h"
#include "sluice/thunks/format/thunk.h"
#include "sluice/thunks/program.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {
namespace {

// Decides whether a result can lie in a parameter's memory, and moves it there.
class Overwrites {
 public:
  explicit Overwrites(ProgramBody& body) : body_(body) {
    for (size_t i = 0; i < body.thunks.size(); ++i) Note(*body.thunks[i], i);
  }

  bool Merge(Allocation& result, const Allocation& parameter) {
    if (has_streams_ || result.memory != parameter.memory) return false;
    const auto read = uses_.find(&parameter);
    const size_t first = uses_.at(&result).first;
    if (read != uses_.end() && read->second.last >= first) {
      if (read->second.last > first) return false;
      const Thunk& thunk = *body_.thunks[first];
      if (CopiesAllOf(thunk, parameter)) {
        needless_.push_back(&thunk);
      } else if (!WorksInPlace(thunk.effects(), parameter, result)) {
        return false;
      }
    }
    result.home = &parameter;
    return true;
  }

  // Removes the copies whose source and destination have become one.
  void Finish() {
    std::erase_if(body_.thunks, [&](const std::unique_ptr<Thunk>& thunk) {
      return std::ranges::count(needless_, thunk.get()) > 0;
    });
  }

 private:
  // Positions among the outermost thunks. A loop or a branch counts as one.
  struct Uses {
    size_t first;
    size_t last;
  };

  void Note(const Thunk& thunk, size_t position) {
    has_streams_ |= thunk.info().stream != 0;
    const ThunkEffects effects = body_.AccessesOf(thunk);
    for (const auto* slices : {&effects.reads, &effects.writes}) {
      for (const ShapedSlice* slice : *slices) {
        uses_.try_emplace(slice->allocation, Uses{position, position})
            .first->second.last = position;
      }
    }
    for (const ThunkSequence& inner : effects.bodies) {
      for (const auto& each : inner) Note(*each, position);
    }
  }

  static bool CopiesAllOf(const Thunk& thunk, const Allocation& parameter) {
    return thunk.ToProto().has_copy() &&
           thunk.effects().reads[0]->size() == parameter.shape.byte_size();
  }

  static bool WorksInPlace(const ThunkEffects& effects,
                           const Allocation& parameter,
                           const Allocation& result) {
    const auto all_suit = [](const std::vector<const ShapedSlice*>& slices,
                             const Allocation& whole,
                             const Allocation& untouched) {
      return std::ranges::all_of(slices, [&](const ShapedSlice* slice) {
        return slice->allocation == &whole
                   ? slice->size() == whole.shape.byte_size()
                   : slice->allocation != &untouched;
      });
    };
    return effects.in_place && all_suit(effects.reads, parameter, result) &&
           all_suit(effects.writes, result, parameter);
  }

  ProgramBody& body_;
  absl::flat_hash_map<const Allocation*, Uses> uses_;
  std::vector<const Thunk*> needless_;
  bool has_streams_ = false;  // Then the thunks' positions do not order them.
};

}  // namespace

absl::StatusOr<NestedBinding> BindNested(
    const Program& program, absl::Span<const SharedOperand> shared) {
  SLUICE_ASSIGN_OR_RETURN(ProgramBody body, ProgramBody::FromProgram(program));
  absl::flat_hash_map<const Allocation*, Allocation*> editable;
  for (const auto& each : body.allocations) editable[each.get()] = each.get();
  absl::flat_hash_map<const Allocation*, NestedBinding::Parameter> bound;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    bound[body.parameters[i]].argument = i;
  }
  absl::flat_hash_set<const Allocation*> returned;
  for (const auto& result : body.results) returned.insert(result.allocation);
  // By result, the parameters whose arguments lie in its memory.
  std::vector<std::vector<const Allocation*>> tenants(body.results.size());
  for (const auto& [argument, result] : shared) {
    tenants[result].push_back(body.parameters[argument]);
  }

  Overwrites overwrites(body);
  // The parameter that holds a result in the end, or null if it needs a copy.
  const auto find_holder = [&](size_t index) -> Allocation* {
    Allocation* result = editable[body.results[index].allocation];
    if (tenants[index].empty()) return result;
    if (tenants[index].size() > 1) return nullptr;
    Allocation* tenant = editable[tenants[index][0]];
    const bool shares =
        tenant == result ||
        (result->kind == Allocation::Kind::kResult &&
         !returned.contains(tenant) && overwrites.Merge(*result, *tenant));
    return shares ? tenant : nullptr;
  };
  std::vector<ProgramBody::Result> still_returned;
  std::vector<size_t> results;
  for (size_t i = 0; i < body.results.size(); ++i) {
    if (Allocation* holder = find_holder(i)) {
      holder->kind = Allocation::Kind::kParameter;
      holder->donatable = true;
      bound[holder].result = i;
    } else {
      still_returned.push_back(body.results[i]);
      results.push_back(i);
    }
  }
  overwrites.Finish();
  body.results = std::move(still_returned);

  std::vector<NestedBinding::Parameter> parameters;
  for (const auto& allocation : body.allocations) {
    if (allocation->kind != Allocation::Kind::kParameter) continue;
    parameters.push_back(bound[allocation.get()]);
  }
  SLUICE_ASSIGN_OR_RETURN(const std::string binary, body.ToBinary());
  SLUICE_ASSIGN_OR_RETURN(const Program rewritten, Program::Parse(binary));
  return NestedBinding{rewritten, std::move(parameters), std::move(results)};
}

}  // namespace sluice::internal
