#include "sluice/thunks/format/peak_values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/runtime/base/interval_map.h"

namespace sluice::internal {
namespace {

class ValueFinder {
 public:
  ValueFinder(const ProgramBody& program, MemoryKind kind)
      : program_(program), kind_(kind) {
    Visit(program.thunks);
  }

  PeakValues AtThePeak() const {
    if (values_.empty()) return {};
    const size_t peak = PeakPosition();
    std::map<std::pair<std::string_view, std::string>, PeakValues::Group> alike;
    for (const Value& value : values_) {
      if (value.first > peak || EndOf(value) <= peak) continue;
      const std::string_view writer = value.writer->info().name;
      const Shape& shape = value.slice->shape;
      ++alike
            .try_emplace({writer, shape.ToString()},
                         PeakValues::Group{writer, shape})
            .first->second.count;
    }
    PeakValues found = {thunks_[peak]};
    for (const auto& [key, group] : alike) found.groups.push_back(group);
    std::ranges::stable_sort(found.groups, std::greater(),
                             &PeakValues::Group::bytes);
    return found;
  }

 private:
  struct Value {
    const ShapedSlice* slice;
    const Thunk* writer;
    bool is_only_filled;  // Its writer reads nothing, so its name says little.
    size_t first;         // Positions in `thunks_`.
    size_t end;
    // The outermost loop that it was made before, and is read in.
    std::optional<size_t> loop;
  };

  size_t EndOf(const Value& value) const {
    return std::max(value.end, value.loop ? loop_ends_.at(*value.loop) : 0);
  }

  size_t PeakPosition() const {
    std::vector<double> changes(thunks_.size() + 1);
    for (const Value& value : values_) {
      changes[value.first] += static_cast<double>(value.slice->size());
      changes[EndOf(value)] -= static_cast<double>(value.slice->size());
    }
    for (size_t i = 1; i < changes.size(); ++i) changes[i] += changes[i - 1];
    changes.pop_back();
    return std::ranges::max_element(changes) - changes.begin();
  }

  bool Counts(const ShapedSlice& slice) const {
    return slice.memory() == kind_ && slice.size() > 0 &&
           slice.allocation->kind == Allocation::Kind::kTemporary;
  }

  void Visit(const ThunkSequence& thunks) {
    for (const auto& thunk : thunks) {
      const ThunkEffects effects = program_.AccessesOf(*thunk);
      const size_t position = thunks_.size();
      thunks_.push_back(thunk.get());
      for (const ShapedSlice* slice : effects.reads) {
        if (Counts(*slice)) Read(*slice);
      }
      for (const ShapedSlice* slice : effects.writes) {
        if (Counts(*slice)) Write(*slice, effects);
      }
      const bool is_loop =
          effects.flow == ThunkEffects::Flow::kWhile || effects.repeats > 1;
      if (is_loop) open_loops_.push_back(position);
      for (const ThunkSequence& body : effects.bodies) Visit(body);
      if (!is_loop) continue;
      open_loops_.pop_back();
      loop_ends_[position] = thunks_.size();
    }
  }

  void Use(Value& value) const {
    value.end = thunks_.size();
    const auto loop = std::ranges::upper_bound(open_loops_, value.first);
    if (loop != open_loops_.end()) value.loop = *loop;
  }

  void Read(const ShapedSlice& slice) {
    owners_[slice.allocation].ForEach(
        slice.bytes(), [&](Interval, size_t owner) { Use(values_[owner]); });
  }

  // Whether a write goes on with the value that is there: it is an update, or
  // the value is in use at this thunk or throughout an open loop.
  bool Continues(const Value& old, const ShapedSlice& slice,
                 const ThunkEffects& effects) const {
    if (old.slice->bytes().Intersect(slice.bytes()).size() !=
        slice.bytes().size()) {
      return false;
    }
    return effects.partial_writes ||
           (old.loop && !loop_ends_.contains(*old.loop)) ||
           (old.end == thunks_.size() && !effects.in_place);
  }

  void Write(const ShapedSlice& slice, const ThunkEffects& effects) {
    IntervalMap<size_t>& owners = owners_[slice.allocation];
    const size_t position = thunks_.size() - 1;
    if (const auto owner = owners.Find(slice.bytes())) {
      Value& old = values_[owner->value];
      if (Continues(old, slice, effects)) {
        Use(old);
        if (old.is_only_filled) old.writer = thunks_.back();
        old.is_only_filled = effects.reads.empty() && old.is_only_filled;
        return;
      }
      // A value that is overwritten in place is not alive beside the new one.
      old.end = std::min(old.end, std::max(position, old.first + 1));
    }
    owners.Assign(slice.bytes(), values_.size());
    values_.push_back({&slice, thunks_.back(), effects.reads.empty(), position,
                       position + 1});
  }

  const ProgramBody& program_;
  const MemoryKind kind_;
  std::vector<const Thunk*> thunks_;  // So far, nested ones included.
  std::vector<Value> values_;
  // Which of the values each byte holds now.
  absl::flat_hash_map<const Allocation*, IntervalMap<size_t>> owners_;
  std::vector<size_t> open_loops_;  // Their positions, the outermost first.
  absl::flat_hash_map<size_t, size_t> loop_ends_;
};

}  // namespace

PeakValues FindPeakValues(const ProgramBody& program, MemoryKind kind) {
  return ValueFinder(program, kind).AtThePeak();
}

bool HasLabels(const ProgramBody& program) {
  return std::ranges::any_of(program.parameters, [](const Allocation* in) {
    return !in->label.empty();
  });
}

}  // namespace sluice::internal
