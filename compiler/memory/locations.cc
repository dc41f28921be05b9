#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/emit/memory.h"
#include "sluice/compiler/passes/fuse.h"
#include "sluice/runtime/literal.h"

namespace sluice::compiler {
namespace {

constexpr int64_t kMostTiles = 32;

bool IsFilled(Tensor x) {
  return x.shape().host_byte_size() > kLargestStoredSplat && FillPattern(x);
}

}  // namespace

Shape ShapeInMemory(Tensor x) {
  return IsPacked(x.type()) ? Shape(Widened(x.type()), x.dims()) : x.shape();
}

Memory::Memory(ProgramBuilder& builder, const Graph& graph, const Steps& steps)
    : builder_(builder), graph_(graph) {
  for (const Tensor& result : graph.results) ++reads_[result];
  for (const Step& step : steps) {
    for (const Tensor& input : step.inputs) ++reads_[input];
    const size_t count = step.action == Action::kAlias ? step.outputs.size()
                                                       : step.updated_count();
    for (size_t i = 0; i < count; ++i) {
      if (step.outputs[i].size() != step.inputs[i].size()) continue;
      predecessors_[step.outputs[i]] = step.inputs[i];
    }
  }
}

void Memory::Bind(Tensor parameter, const Value& value, bool is_writable) {
  Put(parameter, {&storages_.emplace_back(Storage{value, is_writable}), 0});
}

void Memory::WriteResultsTo(const std::vector<Value>& destinations,
                            bool is_loop_body) {
  for (size_t i = 0; i < destinations.size(); ++i) {
    Storage* storage = &storages_.emplace_back(Storage{
        .value = destinations[i], .is_writable = true, .is_destination = true});
    destinations_.push_back(storage);
    if (is_loop_body) Put(graph_.parameters[i], {storage, 0});
    for (Tensor x = graph_.results[i]; wishes_.emplace(x, storage).second;) {
      const auto earlier = predecessors_.find(x);
      if (earlier != predecessors_.end()) x = earlier->second;
    }
  }
}

void Memory::FinishResults() {
  // One that lies in another's destination is put aside before any is written.
  std::vector<std::pair<Value, Value>> copies;
  std::vector<size_t> others;
  for (size_t i = 0; i < destinations_.size(); ++i) {
    const Tensor result = graph_.results[i];
    const Location* location = Find(result);
    if (location == nullptr || !location->storage->is_destination) {
      others.push_back(i);
    } else if (location->storage != destinations_[i] && result.size() > 0) {
      const Value aside =
          builder_.Temporary(ShapeInMemory(result), result.memory());
      Assign(result, aside);
      copies.emplace_back(aside, destinations_[i]->value);
    }
  }
  for (const size_t i : others)
    Assign(graph_.results[i], destinations_[i]->value);
  for (const auto& [source, destination] : copies)
    builder_.Copy(source, destination);
}

const Memory::Location* Memory::Find(Tensor x) const {
  const auto found = locations_.find(x);
  return found == locations_.end() ? nullptr : &found->second;
}

Value Memory::Put(Tensor x, Location location) {
  location.storage->reads_left += reads_[x];
  locations_[x] = location;
  return Read(x);
}

Value Memory::Read(Tensor x) {
  if (const Location* location = Find(x)) {
    return builder_.Slice(location->storage->value, location->offset,
                          ShapeInMemory(x));
  }
  if (x.size() > 0 && !IsFilled(x)) return Constant(x);
  Value value = builder_.Temporary(ShapeInMemory(x));
  Assign(x, value);
  return value;
}

Value Memory::Constant(Tensor x) {
  const auto [found, is_new] = constants_.try_emplace(x);
  if (!is_new) return found->second;
  std::string bytes = x.node->text;
  while (bytes.size() < x.shape().host_byte_size()) bytes += x.node->text;
  const absl::StatusOr<Literal> literal =
      Literal::FromBytes(ShapeInMemory(x), bytes.data(), bytes.size());
  if (!literal.ok()) throw Refusal(literal.status());
  return found->second = builder_.Constant(*literal);
}

void Memory::Assign(Tensor x, const Value& destination) {
  if (x.size() == 0) return;
  const std::optional<uint32_t> pattern = FillPattern(x);
  if (!pattern) return builder_.Copy(Read(x), destination);
  if (destination.memory_kind() == MemoryKind::kDevice) {
    return builder_.Memset(destination, *pattern);
  }
  // The whole may be meant for the host because the device has no room for it.
  const auto size = static_cast<int64_t>(destination.shape().byte_size());
  const int64_t step = std::max<int64_t>(4096, size / kMostTiles / 256 * 256);
  const Value tile = builder_.Temporary(U8({std::min(step, size)}));
  builder_.Memset(tile, *pattern);
  for (int64_t offset = 0; offset < size; offset += step) {
    const Shape part = U8({std::min(step, size - offset)});
    builder_.Copy(builder_.Slice(tile, 0, part),
                  builder_.Slice(destination, offset, part));
  }
}

bool Memory::IsFreeFor(const Storage& storage, const Step& step) const {
  int own_reads = 0;
  for (const Tensor& input : step.inputs) {
    const Location* location = Find(input);
    own_reads +=
        step.in_place && location != nullptr && location->storage == &storage &&
        input.shape().host_byte_size() == storage.value.shape().byte_size();
  }
  return storage.reads_left == own_reads;
}

Value Memory::Allocate(Tensor output, const Step& step) {
  const auto wish = wishes_.find(output);
  if (wish != wishes_.end() && IsFreeFor(*wish->second, step)) {
    return Put(output, {wish->second, 0});
  }
  Bind(output, builder_.Temporary(ShapeInMemory(output), output.memory()),
       true);
  return Read(output);
}

Value Memory::TakeOver(Tensor output, Tensor input, const Step& step) {
  const Location* location = Find(input);
  if (location != nullptr && location->offset == 0 &&
      location->storage->is_writable && location->storage->reads_left == 1) {
    return Put(output, *location);
  }
  Value copy = Allocate(output, step);
  Assign(input, copy);
  return copy;
}

void Memory::Alias(Tensor output, Tensor input, int64_t first_element) {
  if (Find(input) == nullptr) {
    Bind(output, Read(input), IsFilled(input));
  } else {
    Put(output, *Find(input));
  }
  locations_.at(output).offset += first_element * HostByteWidth(input.type());
}

void Memory::Release(const Step& step) {
  for (const Tensor& input : step.inputs) {
    if (const Location* location = Find(input)) --location->storage->reads_left;
  }
}

}  // namespace sluice::compiler
