#include "sluice/python/bindings/host_operands.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "sluice/python/bindings/numpy.h"
#include "sluice/thunks/offload/operand_lease.h"

namespace sluice::python {
namespace {

using internal::OperandLease;

constexpr auto kMarks = [] {
  std::array<uint64_t, 512> marks{};
  marks.fill(0xfff5'7ff3'fff9'7ffb);
  return marks;
}();

// Arithmetic gives no NaN with the mark's payload, but any narrow integer can
// turn up. And a bool must be 0 or 1.
bool CanBeMarked(const Shape& shape) {
  const size_t least = shape.element_type() == ElementType::kF32 ? 4 : 8;
  return shape.element_type() != ElementType::kPred && !shape.is_dynamic() &&
         shape.byte_size() >= least;
}

void CollectGarbage(int generation) {
  CallPython(nb::module_::import_("gc").attr("collect"),
             nb::make_tuple(generation));
}

}  // namespace

void MarkUnwritten(const HostArray& result) {
  const absl::Span<char> bytes = result.as<char>();
  if (!CanBeMarked(result.shape())) {
    std::ranges::fill(bytes, 0);
    return;
  }
  for (size_t at = 0; at < bytes.size(); at += sizeof(kMarks)) {
    std::memcpy(&bytes[at], kMarks.data(),
                std::min(sizeof(kMarks), bytes.size() - at));
  }
}

bool IsUnwritten(const HostArray& result) {
  if (!CanBeMarked(result.shape())) return false;
  const absl::Span<char> bytes = result.as<char>();
  for (size_t at = 0; at < bytes.size(); at += sizeof(kMarks)) {
    const size_t size = std::min(sizeof(kMarks), bytes.size() - at);
    if (std::memcmp(&bytes[at], kMarks.data(), size) != 0) return false;
  }
  return true;
}

absl::StatusOr<HostOperands> HostOperands::Prepare(const HostCall& call) {
  HostOperands operands;
  operands.arguments_.reserve(call.arguments.size());
  operands.results_.reserve(call.results.size());
  // A result that is an argument's very memory starts with its value, and they
  // share any copy.
  absl::flat_hash_map<const void*, std::optional<Chunk>> arguments_at;
  for (const HostArray& array : call.arguments) {
    Operand& argument = operands.arguments_.emplace_back(Operand{&array});
    const size_t size = array.shape().byte_size();
    if (size <= kLargestCopy) {
      SLUICE_ASSIGN_OR_RETURN(argument.copy, Chunk::CopyOf(array.data(), size));
    }
    if (size == 0) continue;
    const auto [twin, is_new] =
        arguments_at.try_emplace(array.data(), argument.copy);
    if (!is_new && twin->second && twin->second->size() == size) {
      argument.copy = twin->second;
    }
  }
  for (const HostArray& array : call.results) {
    Operand& result = operands.results_.emplace_back(Operand{&array});
    const size_t size = array.shape().byte_size();
    if (const auto argument = arguments_at.find(array.data());
        size > 0 && argument != arguments_at.end()) {
      result.copy = argument->second;
      continue;
    }
    if (size <= kLargestCopy) {
      SLUICE_ASSIGN_OR_RETURN(result.copy, Chunk::Allocate(size));
    }
    MarkUnwritten(result.shown());
    result.is_marked = true;
  }
  return operands;
}

nb::tuple HostOperands::MakeArrays() const {
  nb::list arrays;
  for (const auto* operands : {&arguments_, &results_}) {
    for (const Operand& operand : *operands) {
      const HostArray shown = operand.shown();
      const auto lease = operand.copy ? nullptr : OperandLease::Take();
      arrays.append(ViewOf(shown.data(), shown.shape(),
                           /*writable=*/operands == &results_,
                           [copy = operand.copy, lease] {}));
    }
  }
  return nb::tuple(arrays);
}

std::optional<size_t> HostOperands::FindUnwritten() const {
  for (size_t i = 0; i < results_.size(); ++i) {
    if (results_[i].is_marked && IsUnwritten(results_[i].shown())) return i;
  }
  return std::nullopt;
}

void HostOperands::CopyResultsBack() const {
  for (const Operand& result : results_) {
    if (!result.copy || result.copy->size() == 0) continue;
    std::memcpy(result.original->data(), result.copy->data(),
                result.copy->size());
  }
}

bool ViewsAreReleased() {
  // A thread pool's worker drops its task a moment after it gives the result.
  constexpr int kPatienceInMilliseconds = 1000;
  // A caught exception leaves the function's frame in a cycle. That is mostly
  // young garbage, so the costly collection comes a little later.
  constexpr int kFullCollectionAfter = 5;
  if (!OperandLease::IsHeld()) return true;
  CollectGarbage(1);
  for (int waited = 0; OperandLease::IsHeld(); ++waited) {
    if (waited == kPatienceInMilliseconds) return false;
    if (waited == kFullCollectionAfter) CollectGarbage(2);
    WithoutGil(
        [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
  }
  return true;
}

}  // namespace sluice::python
