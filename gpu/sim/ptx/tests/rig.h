// Runs one kernel, named `k`, straight on the engine.

#ifndef SLUICE_GPU_SIM_PTX_TESTS_RIG_H_
#define SLUICE_GPU_SIM_PTX_TESTS_RIG_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sluice/gpu/sim/ptx/engine.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim::ptx {

// A buffer, or else an int.
struct Argument {
  Argument(int value) : scalar(value) {}  // NOLINT(google-explicit-constructor)
  explicit Argument(Buffer buffer) : buffer(std::move(buffer)) {}

  int scalar = 0;
  Buffer buffer;
};

template <typename T>
Argument BufferOf(std::vector<T>& values, Buffer::Use use) {
  return Argument({.data = reinterpret_cast<std::byte*>(values.data()),
                   .size = static_cast<int64_t>(values.size() * sizeof(T)),
                   .use = use});
}
template <typename T>
Argument In(std::vector<T>& values) {
  return BufferOf(values, Buffer::Use::kRead);
}
template <typename T>
Argument InOut(std::vector<T>& values) {
  return BufferOf(values, Buffer::Use::kUpdate);
}
template <typename T>
Argument Out(std::vector<T>& values) {
  Argument argument = BufferOf(values, Buffer::Use::kFill);
  argument.buffer.unwritten = {{0, argument.buffer.size}};
  return argument;
}

using Ints = std::vector<int>;

// A module for sm_90 around the body of a kernel that takes one pointer, which
// is in the register `a`. The body starts on line 6.
std::string PtxKernel(std::string_view body, std::string_view before = "");

// The first error of parsing, verifying or finding the kernel.
absl::Status LoadPtx(std::string text);

class Rig {
 public:
  // PTX, or CUDA source in which KERNEL starts the definition of `k`.
  explicit Rig(const std::string& source);

  // Buffers are named "argument 0" and so on.
  Outcome Run(Launch launch, const std::vector<Argument>& arguments);

  // Runs it with several seeds, each time from the same memory. All must agree
  // on the fault, and the result is that of the last.
  Outcome RunSeeds(const Launch& launch,
                   const std::vector<Argument>& arguments);

 private:
  std::shared_ptr<const Module> module_;
  std::shared_ptr<Variables> variables_;
};

inline Launch Grid(uint32_t blocks, uint32_t threads) {
  return {.grid = {blocks, 1, 1}, .block = {threads, 1, 1}};
}

testing::AssertionResult IsClean(const Outcome& outcome);
testing::AssertionResult Stops(const Outcome& outcome, Fault::Kind kind,
                               std::string_view text = "");

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_TESTS_RIG_H_
