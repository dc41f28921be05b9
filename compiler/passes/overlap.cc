#include "sluice/compiler/passes/overlap.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace sluice::compiler {
namespace {

// A copy gains nothing from more steps than this, and each costs a round here.
constexpr int kFurthestMove = 2000;

bool IsCopy(const Step& step) { return step.node->Is<TransferOp>(); }

double DeviceBytes(Tensor x) {
  const bool counts = x.memory() == MemoryKind::kDevice &&
                      !x.node->Is<ParameterOp>() && !x.node->Is<ConstantOp>();
  return counts ? x.shape().host_byte_size() : 0;
}

// When each value is made and used, by position, and the memory that takes.
class Timeline {
 public:
  struct Life {
    Tensor owner;  // The first value in its memory.
    int made = -1;
    // For an owner, of anything in its memory. An alias is no use.
    int first_use = INT32_MAX;
    int last_use = -1;
    int copied_by = -1;  // The latest place for the Done of the copy into it.
  };

  Timeline(const Graph& graph, const Steps& steps) : bytes(steps.size() + 2) {
    const int end = static_cast<int>(steps.size());
    for (int i = 0; i < end; ++i) {
      const Step& step = steps[i];
      for (const Tensor& input : step.inputs) {
        if (step.action != Action::kAlias) Use(input, i);
      }
      for (size_t j = 0; j < step.outputs.size(); ++j) {
        const bool continues =
            step.action == Action::kAlias ||
            (j < step.updated_count() && DeviceBytes(step.inputs[j]) > 0);
        const Tensor owner =
            continues ? (*this)[step.inputs[j]].owner : step.outputs[j];
        lives_[step.outputs[j]] = {.owner = owner, .made = i};
      }
    }
    for (const Tensor& result : graph.results) Use(result, end);
    for (const auto& [x, life] : lives_) {
      if (life.owner != x || life.made < 0) continue;
      bytes[life.made] += DeviceBytes(x);
      bytes[std::max(life.made, life.last_use) + 1] -= DeviceBytes(x);
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  }

  Life& operator[](Tensor x) {
    return lives_.try_emplace(x, Life{x}).first->second;
  }

  Life& OwnerOf(Tensor x) { return (*this)[(*this)[x].owner]; }

  std::vector<double> bytes;

 private:
  void Use(Tensor x, int position) {
    Life& life = OwnerOf(x);
    life.first_use = std::min(life.first_use, position);
    life.last_use = position;
  }

  absl::flat_hash_map<Tensor, Life> lives_;
};

// Its Start goes before the step at `first`, and its Done after that at `last`.
struct Copy {
  int position;
  int first;
  int last;
  int bound;  // How far the end that costs memory may move.
  bool is_upload;
  double bytes;

  bool Grow(std::vector<double>& profile, double limit) {
    int& end = is_upload ? first : last;
    const int next = end + (is_upload ? -1 : 1);
    if (end == bound || profile[next] + bytes > limit) return false;
    profile[next] += bytes;
    end = next;
    return true;
  }
};

Copy Measure(const Steps& steps, int position, Timeline& timeline) {
  const Step& step = steps[position];
  const int end = static_cast<int>(steps.size());
  int latest = std::min(timeline[step.outputs[0]].first_use, end) - 1;
  if (step.outputs[0].memory() == MemoryKind::kDevice) {
    int earliest = 0;
    for (const Tensor& input : step.inputs) {
      earliest = std::max(earliest, timeline[input].made + 1);
      earliest = std::max(earliest, timeline.OwnerOf(input).copied_by + 1);
    }
    return {position, position, latest,
            earliest, true,     DeviceBytes(step.outputs[0])};
  }
  // A copy there and one back share the time between them.
  if (latest + 1 < end && IsCopy(steps[latest + 1])) {
    latest = std::midpoint(position, latest);
  }
  timeline[step.outputs[0]].copied_by = latest;
  // Its source costs nothing more while something else needs it.
  const Tensor owner = timeline[step.inputs[0]].owner;
  const double bytes = DeviceBytes(owner);
  const int last =
      bytes == 0 ? latest : std::min(latest, timeline[owner].last_use);
  return {position, position, last, latest, false, bytes};
}

}  // namespace

Steps OverlapCopies(const Graph& graph, Steps steps) {
  if (std::ranges::none_of(steps, IsCopy)) return steps;
  Timeline timeline(graph, steps);
  std::vector<Copy> copies;
  double largest = 0;
  double total = 0;
  for (int i = 0; i < std::ssize(steps); ++i) {
    if (!IsCopy(steps[i])) continue;
    const Copy& copy = copies.emplace_back(Measure(steps, i, timeline));
    largest = std::max(largest, copy.bytes);
    total += copy.bytes;
  }

  const double limit =
      std::ranges::max(timeline.bytes) + std::min(2 * largest, total / 4);
  std::vector<Copy*> growing;
  for (Copy& copy : copies) growing.push_back(&copy);
  for (int round = 0; round < kFurthestMove && !growing.empty(); ++round) {
    std::erase_if(growing, [&](Copy* copy) {
      return !copy->Grow(timeline.bytes, limit);
    });
  }

  std::vector<Steps> before(steps.size());
  std::vector<Steps> after(steps.size());
  for (const Copy& copy : copies) {
    Step& start = before[copy.first].emplace_back(steps[copy.position]);
    Step& done = after[copy.last].emplace_back(steps[copy.position]);
    start.action = Action::kStart;
    done.action = Action::kDone;
    done.inputs.resize(1);
  }
  Steps overlapped;
  for (size_t i = 0; i < steps.size(); ++i) {
    std::ranges::move(before[i], std::back_inserter(overlapped));
    if (!IsCopy(steps[i])) overlapped.push_back(std::move(steps[i]));
    std::ranges::move(after[i], std::back_inserter(overlapped));
  }
  return overlapped;
}

}  // namespace sluice::compiler
