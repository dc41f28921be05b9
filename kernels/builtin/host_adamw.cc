#include "sluice/kernels/host_adamw.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "sluice/kernels/simple_kernel.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/ops/number_codecs.h"

namespace sluice::kernels {
namespace {

using enum ElementType;
using internal::Bf16Codec;
using internal::F16Codec;
using F32Codec = internal::PlainCodec<float>;

enum Setting : uint8_t {
  kRate,
  kForget1,
  kForget2,
  kEpsilon,
  kCorrection1,
  kCorrection2,
  kFirstDecay,
};

// About 50 µs of work.
constexpr int64_t kPart = 1 << 15;

// The operands of the kernels below. They change the state where it is.
enum Operand : uint8_t {
  kMean,
  kSquare,
  kMaster,
  kExpected,
  kGradient,
  kWeight,
  kOutput,
};

// Five numbers are more than KernelArgs has reals for, so they come as bits.
enum Number : uint8_t { kOfMean, kOfSquare, kOfStep, kFloor, kOfWeight };

SLUICE_KERNEL_INLINE float NumberOf(const KernelArgs& args, Number which) {
  return std::bit_cast<float>(static_cast<uint32_t>(args.integers[which]));
}

// Updates both moments, and returns how far Adam lowers the weight.
// The codecs are those of the gradient and of the mean.
template <typename Codec, typename MeanCodec>
SLUICE_KERNEL_INLINE float Step(const KernelArgs& args, int64_t i) {
  const float gradient =
      Codec::Widen(args.operand<const typename Codec::Stored>(kGradient)[i]);
  const auto blend = [&](float value, Number share, float news) {
    const float forget = NumberOf(args, share);
    return (1 - forget) * value + forget * news;
  };
  auto& stored_mean = args.operand<typename MeanCodec::Stored>(kMean)[i];
  const float mean = blend(MeanCodec::Widen(stored_mean), kOfMean, gradient);
  stored_mean = MeanCodec::Narrow(mean);
  float& square = args.operand<float>(kSquare)[i];
  square = blend(square, kOfSquare, gradient * gradient);
  return NumberOf(args, kOfStep) * mean /
         (std::sqrt(square) + NumberOf(args, kFloor));
}

template <typename Codec, typename MeanCodec = F32Codec>
SLUICE_KERNEL_INLINE float StepMaster(const KernelArgs& args, int64_t i,
                                      float master) {
  return args.operand<float>(kMaster)[i] =
             master - (Step<Codec, MeanCodec>(args, i) +
                       NumberOf(args, kOfWeight) * master);
}

struct WideWeights {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    StepMaster<F32Codec>(args, i, args.operand<float>(kMaster)[i]);
  }
};

struct NarrowWeights {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    args.operand<uint16_t>(kOutput)[i] = Bf16Codec::Narrow(
        StepMaster<Bf16Codec>(args, i, args.operand<float>(kMaster)[i]));
  }
};

// In these two, an update may overwrite its gradient.

template <typename MeanCodec>
struct WideUpdates {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    args.operand<float>(kOutput)[i] = -Step<F32Codec, MeanCodec>(args, i);
  }
};

template <typename Codec, typename MeanCodec>
struct NarrowUpdates {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    uint16_t& expected = args.operand<uint16_t>(kExpected)[i];
    const float weight = Codec::Widen(args.operand<uint16_t>(kWeight)[i]);
    const float kept = args.operand<float>(kMaster)[i];
    const float master = StepMaster<Codec, MeanCodec>(
        args, i, weight == Codec::Widen(expected) ? kept : weight);
    const uint16_t update = Codec::Narrow(master - weight);
    args.operand<uint16_t>(kOutput)[i] = update;
    expected = Codec::Narrow(weight + Codec::Widen(update));
  }
};

template <typename MeanCodec>
HostKernel UpdatesKernel(ElementType gradient) {
  if (gradient == kBF16)
    return HostKernelOf<NarrowUpdates<Bf16Codec, MeanCodec>>();
  if (gradient == kF16)
    return HostKernelOf<NarrowUpdates<F16Codec, MeanCodec>>();
  return HostKernelOf<WideUpdates<MeanCodec>>();
}

// One array's kernel, and where its operands lie in a call. One that is both an
// argument and a result has the same position among each.
struct Array {
  HostKernel kernel;
  int64_t size;
  std::vector<std::pair<Operand, size_t>> state;
  std::vector<std::pair<Operand, size_t>> arguments;
  std::optional<size_t> output;
};

Shape As(ElementType type, const Shape& shape) {
  return {type, shape.dimensions()};
}

bool IsNarrow(const Shape& shape) { return shape.element_type() == kBF16; }

Shape SettingsFor(size_t count) {
  return F32({static_cast<int64_t>(kFirstDecay + count)});
}

// These two check a signature, and lay the arrays out.

absl::StatusOr<std::vector<Array>> ArraysOfWeights(const HostSignature& given) {
  const size_t count = given.arguments.size() / 4;
  HostSignature expected;
  for (size_t i = 0; i < 3 * count; ++i) {
    expected.arguments.push_back(As(kF32, given.arguments[i % count]));
  }
  expected.results = expected.arguments;
  std::vector<Array> arrays;
  for (size_t i = 0; i < count; ++i) {
    const Shape& shape = given.arguments[i];
    Array& array = arrays.emplace_back(Array{
        .kernel = HostKernelOf<WideWeights>(),
        .size = shape.element_count(),
        .state = {{kMaster, i}, {kMean, count + i}, {kSquare, 2 * count + i}},
        .arguments = {{kGradient, 3 * count + i}}});
    const bool is_narrow = IsNarrow(given.arguments[3 * count + i]);
    expected.arguments.push_back(As(is_narrow ? kBF16 : kF32, shape));
    if (!is_narrow) continue;
    array.kernel = HostKernelOf<NarrowWeights>();
    array.output = expected.results.size();
    expected.results.push_back(expected.arguments.back());
  }
  expected.arguments.push_back(SettingsFor(count));
  SLUICE_RETURN_IF_ERROR(internal::CheckSignature(expected, given));
  return arrays;
}

absl::StatusOr<std::vector<Array>> ArraysOfUpdates(const HostSignature& given) {
  // Two thirds of the arguments are the state, and the updates follow it.
  const size_t state = given.arguments.size() / 3 * 2;
  const size_t count = std::max(given.results.size(), state) - state;
  std::vector<Shape> means, wide, gradients, masters, narrow;
  std::vector<Array> arrays;
  for (size_t i = 0; i < count; ++i) {
    const Shape& update = given.results[state + i];
    const ElementType type = update.element_type();
    const bool has_narrow_mean = IsNarrow(given.results[i]);
    Array& array = arrays.emplace_back(
        Array{.kernel = has_narrow_mean ? UpdatesKernel<Bf16Codec>(type)
                                        : UpdatesKernel<F32Codec>(type),
              .size = update.element_count(),
              .state = {{kMean, i}, {kSquare, count + i}},
              .arguments = {{kGradient, state + i}},
              .output = state + i});
    wide.push_back(As(kF32, update));
    means.push_back(As(has_narrow_mean ? kBF16 : kF32, update));
    const bool has_master = type == kBF16 || type == kF16;
    gradients.push_back(has_master ? update : wide.back());
    if (!has_master) continue;
    const size_t j = narrow.size();
    array.state.emplace_back(kMaster, 2 * count + j);
    array.state.emplace_back(kExpected, state / 2 + count + j);
    array.arguments.emplace_back(kWeight, state + count + j);
    masters.push_back(wide.back());
    narrow.push_back(update);
  }
  HostSignature expected;
  for (const auto* shapes : {&means, &wide, &masters, &narrow, &gradients}) {
    std::ranges::copy(*shapes, std::back_inserter(expected.results));
  }
  expected.arguments = expected.results;
  std::ranges::copy(narrow, std::back_inserter(expected.arguments));
  expected.arguments.push_back(SettingsFor(count));
  SLUICE_RETURN_IF_ERROR(internal::CheckSignature(expected, given));
  return arrays;
}

class AdamW final : public HostOffloadingExecutable {
 public:
  AdamW(std::vector<Array> arrays, internal::ThreadPool& workers, int threads)
      : arrays_(std::move(arrays)), workers_(workers) {
    int64_t elements = 0;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const int64_t size = arrays_[i].size;
      for (int64_t begin = 0; begin < size; begin += kPart) {
        parts_.push_back({i, begin, std::min(size, begin + kPart)});
      }
      elements += size;
    }
    threads_ = std::clamp<int64_t>(elements / kPart, 1, threads);
  }

  absl::Status Execute(const HostCall& call) override {
    std::atomic<size_t> next = 0;
    workers_.ParallelFor(threads_, [&](int64_t) {
      for (size_t i = next++; i < parts_.size(); i = next++)
        Run(call, parts_[i]);
    });
    return absl::OkStatus();
  }

 private:
  struct Part {
    size_t array;
    int64_t begin;
    int64_t end;
  };

  void Run(const HostCall& call, const Part& part) const {
    KernelArgs args = {};
    const Array& array = arrays_[part.array];
    for (const auto& [operand, i] : array.state) {
      const auto* from = static_cast<const char*>(call.arguments[i].data());
      auto* to = static_cast<char*>(call.results[i].data());
      const int64_t width =
          call.results[i].shape().element_type() == kF32 ? 4 : 2;
      if (from != to) {
        std::copy(from + width * part.begin, from + width * part.end,
                  to + width * part.begin);
      }
      args.operands[operand] = to;
    }
    for (const auto& [operand, i] : array.arguments) {
      args.operands[operand] = call.arguments[i].data();
    }
    if (array.output)
      args.operands[kOutput] = call.results[*array.output].data();
    const absl::Span<const float> settings =
        call.arguments.back().as<const float>();
    // With both corrections moved out of the loop, it has a single division.
    const double root = std::sqrt(double{settings[kCorrection2]});
    const double rate = settings[kRate];
    const std::array<double, 5> numbers = {
        settings[kForget1], settings[kForget2],
        rate * root / settings[kCorrection1], settings[kEpsilon] * root,
        rate * settings[kFirstDecay + part.array]};
    std::ranges::transform(numbers, args.integers, [](double number) {
      return std::bit_cast<uint32_t>(static_cast<float>(number));
    });
    array.kernel(args, part.begin, part.end);
  }

  const std::vector<Array> arrays_;
  internal::ThreadPool& workers_;
  std::vector<Part> parts_;
  int64_t threads_;
};

}  // namespace

absl::Status RegisterHostAdamW(Registry& registry,
                               internal::ThreadPool& workers, int threads) {
  const auto add = [&](const char* name, auto* lay_out) {
    return registry.AddHostExecutable(
        name,
        [&workers, threads, lay_out](const HostSignature& signature)
            -> absl::StatusOr<std::shared_ptr<HostOffloadingExecutable>> {
          SLUICE_ASSIGN_OR_RETURN(std::vector<Array> arrays,
                                  lay_out(signature));
          return std::make_shared<AdamW>(std::move(arrays), workers, threads);
        });
  };
  SLUICE_RETURN_IF_ERROR(add("sluice.adamw", &ArraysOfWeights));
  return add("sluice.adamw_updates", &ArraysOfUpdates);
}

}  // namespace sluice::kernels
