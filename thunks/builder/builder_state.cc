#include "sluice/thunks/builder/builder_state.h"

#include <atomic>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sluice {
namespace {

using internal::InvalidArgument;
using internal::Repeated;
using internal::ToProto;

constinit std::atomic<uint64_t> last_id{0};

}  // namespace

ProgramBuilder::State::State() : id(++last_id) {}

bool ProgramBuilder::State::Owns(uint64_t builder) {
  if (builder == id) return true;
  Fail(InvalidArgument("a value or a pending call is not from this builder"));
  return false;
}

Value ProgramBuilder::State::Allocate(AllocationProto::Kind kind,
                                      const Shape& shape, MemoryKind memory,
                                      std::string_view name) {
  Fail(shape.Validate());
  Value value;
  value.builder_ = id;
  value.allocation_ = program.allocations_size();
  value.shape_ = shape;
  value.memory_kind_ = memory;
  AllocationProto& proto = *program.add_allocations();
  proto.set_name(kind == AllocationProto::PARAMETER
                     ? std::string(name)
                     : absl::StrCat("%", value.allocation_));
  proto.set_kind(kind);
  *proto.mutable_shape() = ToProto(shape);
  proto.set_memory_space(static_cast<AllocationProto::MemorySpace>(memory));
  sizes.push_back(shape.byte_size());
  return value;
}

SliceProto ProgramBuilder::State::SliceOf(const Value& value) {
  SliceProto proto;
  if (!Owns(value.builder_)) return proto;
  proto.set_allocation(AllocationOf(value).name());
  proto.set_offset(value.offset_);
  *proto.mutable_shape() = ToProto(value.shape_);
  return proto;
}

void ProgramBuilder::State::AppendSlices(absl::Span<const Value> values,
                                         Repeated<SliceProto>& out) {
  for (const Value& value : values) out.Add(SliceOf(value));
}

ThunkProto& ProgramBuilder::State::AddThunk() {
  ThunkProto& thunk =
      *(nests.empty() ? program.add_thunks() : nests.back()->Add());
  thunk.set_name(std::exchange(next_name, ""));
  thunk.set_stream(stream);
  streams.insert(stream);
  return thunk;
}

void ProgramBuilder::State::Nest(Repeated<ThunkProto>& thunks,
                                 absl::FunctionRef<void()> body) {
  nests.push_back(&thunks);
  body();
  nests.pop_back();
}

void ProgramBuilder::State::PlaceResults() {
  nests.clear();
  next_name.clear();
  stream = 0;
  std::set<int> taken;
  for (const auto& [name, value, label] : results) {
    Value returned = value;
    AllocationProto* home = &AllocationOf(value);
    const bool whole = value.offset_ == 0 &&
                       value.shape_.byte_size() == sizes[value.allocation_];
    const bool in_place =
        home->kind() == AllocationProto::TEMPORARY
            ? whole
            : home->donatable() &&
                  *internal::ShapeFromProto(home->shape()) == value.shape_;
    if (!in_place || !taken.insert(value.allocation_).second) {
      for (const int other : std::exchange(streams, {})) {
        if (other != 0) AddThunk().mutable_wait_for_stream()->set_source(other);
      }
      returned = Allocate(AllocationProto::TEMPORARY, value.shape_,
                          value.memory_kind_);
      home = &AllocationOf(returned);
      CopyThunkProto& copy = *AddThunk().mutable_copy();
      *copy.mutable_source() = SliceOf(value);
      *copy.mutable_destination() = SliceOf(returned);
    }
    if (!home->donatable()) home->set_kind(AllocationProto::RESULT);
    *home->mutable_shape() = ToProto(value.shape_);
    ResultProto& result = *program.add_results();
    result.set_name(name);
    result.set_label(label);
    result.set_allocation(home->name());
  }
}

}  // namespace sluice
