#include "sluice/compiler/memory/joins.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

bool IsJoin(const Instruction& instruction) {
  return instruction.node->Is<JoinOp>();
}

int64_t LengthOf(Tensor x) {
  return static_cast<int64_t>(x.shape().host_byte_size());
}

// Who makes each value of one graph, and who reads which bytes of a parameter.
class ParameterReads {
 public:
  explicit ParameterReads(const Instructions& instructions) {
    for (const Instruction& instruction : instructions) {
      if (IsJoin(instruction)) continue;
      if (instruction.action == Action::kAlias) {
        AddAliases(instruction);
        continue;
      }
      for (size_t i = 0; i < instruction.inputs.size(); ++i) {
        const Tensor input = instruction.inputs[i];
        const Origin origin = OriginOf(input);
        if (!origin.array.node->Is<ParameterOp>()) continue;
        reads_[origin.array].push_back(
            {&instruction, origin.offset, origin.offset + LengthOf(input),
             i < instruction.updated_count() ? instruction.outputs[i]
                                             : Tensor()});
      }
      if (instruction.action == Action::kDone) continue;
      for (const Tensor& output : instruction.outputs) {
        makers_[output] = &instruction;
      }
    }
  }

  // Null for a parameter, a constant or an alias.
  const Instruction* MakerOf(Tensor x) const {
    const auto found = makers_.find(x);
    return found == makers_.end() ? nullptr : found->second;
  }

  bool MayOverwrite(const Instruction& maker, Tensor part, Tensor parameter,
                    int64_t begin, int64_t end) const {
    const auto found = reads_.find(parameter);
    if (found == reads_.end()) return true;
    const bool works_in_place =
        maker.in_place ||
        (maker.node->Is<HostCallOp>() && !maker.node->regions.empty());
    return std::ranges::all_of(found->second, [&](const Read& read) {
      return read.end <= begin || end <= read.begin || read.reader < &maker ||
             ((works_in_place || read.updated == part) &&
              read.reader->node == maker.node && read.begin == begin &&
              read.end == end);
    });
  }

 private:
  struct Origin {
    Tensor array;
    int64_t offset;
  };

  struct Read {
    const Instruction* reader;
    int64_t begin;
    int64_t end;
    Tensor updated;  // What the reader turns those bytes into, if anything.
  };

  Origin OriginOf(Tensor x) const {
    const auto found = origins_.find(x);
    return found == origins_.end() ? Origin{x, 0} : found->second;
  }

  void AddAliases(const Instruction& alias) {
    for (size_t i = 0; i < alias.outputs.size(); ++i) {
      Origin origin = OriginOf(alias.inputs[i]);
      origin.offset += ContiguousStart(*alias.node).value_or(0) *
                       HostByteWidth(origin.array.type());
      origins_[alias.outputs[i]] = origin;
    }
  }

  absl::flat_hash_map<Tensor, Origin> origins_;
  absl::flat_hash_map<Tensor, std::vector<Read>> reads_;
  absl::flat_hash_map<Tensor, const Instruction*> makers_;
};

}  // namespace

std::span<const Tensor> PartsOfJoin(const Instruction& join) {
  return std::span(join.inputs)
      .subspan(join.node->As<JoinOp>().has_donor ? 1 : 0);
}

JoinedParts FindPartsToMakeInPlace(const Instructions& instructions) {
  JoinedParts parts;
  if (std::ranges::none_of(instructions, IsJoin)) return parts;
  const ParameterReads reads(instructions);
  for (const Instruction& join : instructions) {
    if (!IsJoin(join)) continue;
    int64_t offset = 0;
    for (const Tensor& part : PartsOfJoin(join)) {
      const Instruction* maker = reads.MakerOf(part);
      const int64_t end = offset + LengthOf(part);
      if (maker != nullptr &&
          (!join.node->As<JoinOp>().has_donor ||
           reads.MayOverwrite(*maker, part, join.inputs[0], offset, end))) {
        parts.try_emplace(part, PlaceInJoin{join.outputs[0], offset});
      }
      offset = end;
    }
  }
  return parts;
}

}  // namespace sluice::compiler
