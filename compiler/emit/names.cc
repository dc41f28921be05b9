#include "sluice/compiler/emit/names.h"

#include <cstddef>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace sluice::compiler {

ThunkNamer::ThunkNamer(const Computation& computation,
                       const BufferAssignment& assignment)
    : labels_(assignment.buffers.size()) {
  const auto label = [&](size_t buffer, const Program::Port& port) {
    if (!port.label.empty()) labels_[buffer] = &port.label;
  };
  for (size_t i = 0; i < computation.results.size(); ++i) {
    label(assignment.results[i].buffer, computation.results[i]);
  }
  for (size_t i = 0; i < computation.parameters.size(); ++i) {
    label(i, computation.parameters[i]);
  }
}

// The largest operand that has a label. Of equals, the first is taken.
std::string ThunkNamer::SubjectOf(const BufferOperation& operation) const {
  const BufferSlice* largest = nullptr;
  absl::flat_hash_set<const std::string*> all;
  for (const BufferSlices* slices : {&operation.inputs, &operation.outputs}) {
    for (const BufferSlice& slice : *slices) {
      if (labels_[slice.buffer] == nullptr) continue;
      all.insert(labels_[slice.buffer]);
      if (largest == nullptr ||
          slice.shape.byte_size() > largest->shape.byte_size()) {
        largest = &slice;
      }
    }
  }
  if (largest == nullptr) return "";
  const bool has_more = all.size() > 1 && operation.instruction != nullptr &&
                        operation.instruction->node->Is<HostCallOp>();
  return absl::StrCat(
      " of ", *labels_[largest->buffer],
      has_more ? absl::StrCat(" and ", all.size() - 1, " more") : "");
}

std::string ThunkNamer::NameOf(const BufferOperation& operation) {
  using Kind = BufferOperation::Kind;
  if (operation.kind == Kind::kNothing || operation.kind == Kind::kFill) {
    return "";
  }
  const Node* node =
      operation.kind == Kind::kCopy ? nullptr : operation.instruction->node;
  const bool copies = node == nullptr || node->Is<TransferOp, ReadWindowOp>();
  if (!copies && !node->Is<HostCallOp, WriteWindowOp>()) return node->label;

  if (copies && labels_[operation.outputs[0].buffer] == nullptr) {
    labels_[operation.outputs[0].buffer] = labels_[operation.inputs[0].buffer];
  }
  const std::string subject = SubjectOf(operation);
  if (node != nullptr && !node->label.empty()) return node->label + subject;
  if (subject.empty()) return "";
  return (node != nullptr && node->Is<HostCallOp>() ? "host call" : "copy") +
         subject;
}

}  // namespace sluice::compiler
