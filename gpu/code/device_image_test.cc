#include "sluice/gpu/code/device_image.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "sluice/gpu/code/nvrtc.h"
#include "sluice/kernels/code/image_check.h"
#include "sluice/tests/support/testing.h"

namespace sluice::gpu {
namespace {

using code::DiskCache;
using test::Fails;
using test::Ok;

// Its shared memory is a section that is larger than the file.
constexpr char kSource[] = R"(extern "C" __global__ void f(int* out) {
  __shared__ int words[12000];
  words[threadIdx.x] = *out;
  __syncthreads();
  *out = words[*out];
})";

TEST(DeviceImageTest, EqualSourceIsCompiledOnceForEachArchitecture) {
  const DiskCache cache(testing::TempDir() + "/once");
  const auto image = [&](const char* name, int capability) {
    return Ok(ImageOf({name, {.cuda_source = kSource}}, {capability}, cache));
  };
  const auto first = image("a", 90);
  EXPECT_EQ(first, image("b", 90));
  EXPECT_NE(first->digest, image("a", 80)->digest);
  EXPECT_EQ(
      std::distance(std::filesystem::directory_iterator(cache.folder()), {}),
      2);
}

TEST(DeviceImageTest, ANewerCardGetsPtxAndAnOlderOneAnError) {
  EXPECT_THAT(Ok(CompileWithNvrtc(kSource, {990}, DiskCache(""))),
              testing::HasSubstr(".entry f("));
  EXPECT_TRUE(Fails(CompileWithNvrtc(kSource, {20}, DiskCache("")),
                    absl::StatusCode::kUnavailable, "sm_20"));
}

TEST(DeviceImageTest, TheToolkitsHeadersCanBeIncluded) {
  Ok(CompileWithNvrtc(R"(
    #include <stdint.h>
    #include <cooperative_groups.h>
    #include <cuda/std/cstdint>
    #include <cstdint>
    extern "C" __global__ void f() { cooperative_groups::this_thread_block().sync(); })",
                      {90}, DiskCache("")));
}

TEST(DeviceImageTest, NoMultiplyIsFusedWithAnAdd) {
  const std::string ptx = Ok(CompileWithNvrtc(
      R"(extern "C" __global__ void f(float* x) { x[0] = x[0] * x[1] - x[2]; })",
      {990}, DiskCache("")));
  // Nor may the driver fuse instructions that name their rounding.
  EXPECT_THAT(ptx, testing::HasSubstr("mul.rn.f32"));
  EXPECT_THAT(ptx, testing::HasSubstr("sub.rn.f32"));
}

TEST(DeviceImageTest, AnEditedHeaderGivesNewCode) {
  const DiskCache cache(testing::TempDir() + "/edited");
  const std::string outer = testing::TempDir() + "/outer.h";
  std::ofstream(outer) << "#pragma once\n#include \"./outer.h\"\n"
                          "#include \"inner.h\"\n";
  for (const std::string& start :
       {"#include \"" + outer + "\"",
        "#define NAME \"" + outer + "\"\n#include NAME"}) {
    const internal::KernelModule module = {
        "m",
        {.cuda_source =
             start + "\nextern \"C\" __global__ void f(int* x) { *x = V; }"}};
    std::vector<std::shared_ptr<const DeviceImage>> alive;
    for (const char* value : {"11111", "22222", "11111"}) {
      std::ofstream(testing::TempDir() + "/inner.h") << "#define V " << value;
      alive.push_back(Ok(ImageOf(module, {990}, cache)));
      EXPECT_THAT(alive.back()->bytes, testing::HasSubstr(value));
    }
  }
  // A name from a macro cannot be followed, so that source is never stored.
  EXPECT_EQ(
      std::distance(std::filesystem::directory_iterator(cache.folder()), {}),
      2);
}

TEST(DeviceImageTest, SourceThatIncludesTheToolkitsHeadersCanBeCached) {
  const auto files = NvrtcIncludes("#include <cooperative_groups.h>");
  ASSERT_TRUE(files.has_value());
  EXPECT_THAT(files.value_or(code::IncludedFiles()).paths,
              testing::Contains(testing::EndsWith("details/info.h")));
}

TEST(DeviceImageTest, EveryTruncationOfACubinIsRefused) {
  for (const int capability : {75, 90, 120}) {
    const std::string cubin =
        Ok(CompileWithNvrtc(kSource, {capability}, DiskCache("")));
    Ok(code::CheckGpuImage(cubin));
    for (size_t size = 0; size < cubin.size(); ++size) {
      ASSERT_FALSE(code::CheckGpuImage(cubin.substr(0, size)).ok()) << size;
    }
  }
}

TEST(DeviceImageTest, ABinaryIsNotTakenForPtx) {
  EXPECT_TRUE(
      Fails(ImageOf({"m", {.ptx = "\177ELF .version"}}, {90}, DiskCache("")),
            test::kInvalid, "not text"));
}

}  // namespace
}  // namespace sluice::gpu
