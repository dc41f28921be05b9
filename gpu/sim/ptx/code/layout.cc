// Orders a function's basic blocks so that diverged lanes meet again.
//
// The strongly connected parts of the flow graph go in topological order. Each
// such part is a loop, and is ordered in the same way without the edges back to
// its head.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/ptx/code/draft.h"

namespace sluice::sim::ptx {
namespace {

// Loops within this many others keep the order in which they were found. That
// bounds the time, and only makes their lanes meet later.
constexpr int kDeepestLoop = 32;

struct BasicBlock {
  uint32_t begin = 0;
  uint32_t end = 0;
  bool falls_through = false;
  std::vector<uint32_t> successors;

  // For Tarjan's algorithm. Only an unvisited block has the number 0.
  uint32_t number = 0;
  uint32_t lowest = 0;
  size_t next_successor = 0;
  bool on_stack = false;
};

uint32_t TargetCount(const Instruction& instruction) {
  if (instruction.action == Action::kBranchIndexed) return instruction.flags;
  return instruction.action == Action::kBranch ? 1 : 0;
}

bool Leaves(const Instruction& instruction) {
  return TargetCount(instruction) > 0 || instruction.action == Action::kExit ||
         instruction.action == Action::kReturn;
}

std::vector<BasicBlock> FindBlocks(Draft& draft) {
  std::vector<Draft::Step>& steps = draft.steps;
  const std::vector<uint32_t>& targets = draft.function.targets;
  for (const uint32_t target : targets) steps[target].starts_block = true;
  std::vector<BasicBlock> blocks;
  std::vector<uint32_t> block_of;
  for (uint32_t i = 0; i < steps.size(); ++i) {
    steps[i].starts_block |= i == 0 || Leaves(steps[i - 1].instruction);
    if (steps[i].starts_block) blocks.push_back({.begin = i});
    blocks.back().end = i + 1;
    block_of.push_back(blocks.size() - 1);
  }
  for (BasicBlock& block : blocks) {
    const Draft::Step& last = steps[block.end - 1];
    for (uint32_t i = 0; i < TargetCount(last.instruction); ++i) {
      block.successors.push_back(
          block_of[targets[last.instruction.detail + i]]);
    }
    // The successor that is visited last ends up next in the order.
    block.falls_through =
        !Leaves(last.instruction) || last.guard != kAlwaysTrue;
    if (block.falls_through) block.successors.push_back(block_of[block.end]);
  }
  return blocks;
}

// The strongly connected parts among the unvisited blocks that `head` reaches,
// in reverse topological order. Each starts with the block it is entered by.
std::vector<std::vector<uint32_t>> FindParts(std::vector<BasicBlock>& blocks,
                                             uint32_t head,
                                             bool without_edges_to_head) {
  std::vector<std::vector<uint32_t>> parts;
  std::vector<uint32_t> stack;
  std::vector<uint32_t> trail;
  uint32_t count = 0;
  const auto visit = [&](uint32_t index) {
    BasicBlock& block = blocks[index];
    block.number = block.lowest = ++count;
    block.next_successor = 0;
    block.on_stack = true;
    stack.push_back(index);
    trail.push_back(index);
  };
  visit(head);
  while (!trail.empty()) {
    const uint32_t index = trail.back();
    BasicBlock& block = blocks[index];
    if (block.next_successor < block.successors.size()) {
      const uint32_t next = block.successors[block.next_successor++];
      if (blocks[next].number == 0) {
        visit(next);
      } else if (blocks[next].on_stack &&
                 !(without_edges_to_head && next == head)) {
        block.lowest = std::min(block.lowest, blocks[next].number);
      }
      continue;
    }
    trail.pop_back();
    if (block.lowest < block.number) {
      uint32_t& parent = blocks[trail.back()].lowest;
      parent = std::min(parent, block.lowest);
      continue;
    }
    const auto first =
        std::find(stack.rbegin(), stack.rend(), index).base() - 1;
    for (const uint32_t member : parts.emplace_back(first, stack.end())) {
      blocks[member].on_stack = false;
    }
    stack.erase(first, stack.end());
  }
  return parts;
}

void OrderBlocks(std::vector<BasicBlock>& blocks, uint32_t head, int depth,
                 std::vector<uint32_t>& order) {
  auto parts = FindParts(blocks, head, /*without_edges_to_head=*/depth > 0);
  std::ranges::reverse(parts);
  for (const std::vector<uint32_t>& part : parts) {
    if (part.size() == 1 || depth == kDeepestLoop) {
      order.insert(order.end(), part.begin(), part.end());
      continue;
    }
    for (const uint32_t member : part) blocks[member].number = 0;
    OrderBlocks(blocks, part[0], depth + 1, order);
  }
}

}  // namespace

void LayOut(Draft& draft) {
  std::vector<BasicBlock> blocks = FindBlocks(draft);
  std::vector<uint32_t> order;
  OrderBlocks(blocks, 0, 0, order);

  std::vector<uint32_t>& targets = draft.function.targets;
  std::vector<uint32_t> moved_to(draft.steps.size());
  std::vector<Draft::Step> steps;
  for (size_t i = 0; i < order.size(); ++i) {
    const BasicBlock& block = blocks[order[i]];
    moved_to[block.begin] = steps.size();
    for (uint32_t j = block.begin; j < block.end; ++j) {
      steps.push_back(std::move(draft.steps[j]));
    }
    const bool is_next = i + 1 < order.size() && order[i + 1] == order[i] + 1;
    if (!block.falls_through || is_next) continue;
    const int line = steps.back().instruction.line;
    steps.emplace_back().instruction = {
        .detail = static_cast<uint32_t>(targets.size()),
        .line = line,
        .action = Action::kBranch};
    targets.push_back(block.end);
  }
  for (uint32_t& target : targets) target = moved_to[target];
  draft.steps = std::move(steps);
}

}  // namespace sluice::sim::ptx
