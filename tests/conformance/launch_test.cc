// Each form of code that a program can carry, and what loading refuses.

#include <cstdint>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "sluice/gpu/code/nvrtc.h"
#include "sluice/gpu/gpu_device.h"
#include "sluice/kernels/code/host_compiler.h"
#include "sluice/tests/conformance/launch_fixture.h"

extern "C" const char kLaunchKernelsImage[];
extern "C" const size_t kLaunchKernelsImage_size;  // NOLINT(*-naming)

namespace sluice::test {
namespace {

using Ints = std::vector<int32_t>;
using enum BackendKind;

constexpr auto kNotFound = absl::StatusCode::kNotFound;

constexpr char kCudaSource[] = R"(
#include <stdint.h>
#include <cstdint>
struct Half { uint16_t bits; };
extern "C" __global__ void count_from(int* out, int first) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = first + i;
}
extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
extern "C" __global__ void negate(const float* in, float* out) {
  out[threadIdx.x] = -in[threadIdx.x];
}
extern "C" __global__ void scalars(double* out, bool a, signed char b,
                                   unsigned short c, int d, long long e,
                                   unsigned long long f, float g, double h) {
  const double all[] = {double(a), double(b), double(c), double(d),
                        double(e), double(f), g,         h};
  for (int i = 0; i < 8; ++i) out[i] = all[i];
}
extern "C" __global__ void halves(std::int64_t* out, uint16_t a, Half b) {
  out[0] = a;
  out[1] = b.bits;
  out[2] = INT64_MIN + UINT8_MAX;
}
extern "C" __global__ void nothing() {}
__global__ void mangled(int*) {}
)";

constexpr char kCppSource[] = R"(
#include <stdint.h>
extern "C" void count_from(void* const* arguments, const int64_t* sizes,
                           int64_t begin, int64_t end) {
  int* out = static_cast<int*>(arguments[0]);
  const int first = *static_cast<const int*>(arguments[1]);
  for (int64_t i = begin * sizes[3]; i < end * sizes[3]; ++i) out[i] = first + i;
}
)";

class Launches : public LaunchConformance {
 protected:
  static std::string Compile(int capability) {
    return Ok(gpu::CompileWithNvrtc(kCudaSource, {capability},
                                    code::DiskCache(KernelCacheFolder())));
  }
  std::string Cubin() const {
    return Compile(
        On(kCpu) ? 90 : static_cast<gpu::GpuDevice&>(device()).capability());
  }
  // No card has this capability, so NVRTC makes PTX for the one below it.
  static std::string Ptx() { return Compile(76); }
  static std::string Fatbin() {
    return {kLaunchKernelsImage, kLaunchKernelsImage_size};
  }

  void ExpectToCount(const KernelCode& code) const {
    Ints expected(7 * 3);
    std::iota(expected.begin(), expected.end(), 5);
    EXPECT_EQ(Launch<int32_t>(code, "count_from", 21,
                              {.grid = {7}, .block = {3}, .cost = 1e9}, {5}),
              expected);
  }

  absl::Status TryLoad(const KernelCode& code,
                       std::string_view function = "count_from",
                       const std::vector<LaunchArgument>& scalars = {5}) const {
    return LoadLaunch(code, function, Shape(ElementType::kS32, {1}), {},
                      scalars)
        .status();
  }
};
INSTANTIATE_TEST_SUITE_P(, Launches, testing::ValuesIn(Launches::Seeds()));

TEST_P(Launches, CudaSourceRunsOnEveryBackend) {
  ExpectToCount({.cuda_source = kCudaSource});
}

TEST_P(Launches, CompiledFormsRunBesideAHostForm) {
  ExpectToCount({.cubin = Cubin(), .cpp_source = kCppSource});
  ExpectToCount({.cubin = Fatbin(), .cpp_source = kCppSource});
  ExpectToCount({.ptx = Ptx(), .cpp_source = kCppSource});
  if (On(kCpu)) return;
  ExpectToCount({.cubin = Fatbin()});
  ExpectToCount({.ptx = Ptx()});
}

TEST_P(Launches, AHostFormMayBeInASharedLibrary) {
  const std::string path = testing::TempDir() + "/libcount.so";
  if (!On(kCuda) && !std::ifstream(path)) {
    Ok(code::WriteNewFile(
        path, Ok(Ok(code::HostCompiler::Find())
                     .BuildLibrary(Ok(code::ScratchFolder::Create()),
                                   "count.cc", kCppSource))));
  }
  ExpectToCount({.cubin = Fatbin(), .library = path});
}

TEST_P(Launches, OnlyTheCpuBackendPrefersAHostFormToCudaSource) {
  const KernelCode code = {.cuda_source = kCudaSource, .cpp_source = R"(
      extern "C" void count_from(void* const* arguments, const long*, long, long) {
        *static_cast<int*>(arguments[0]) = -1;
      })"};
  EXPECT_EQ(Launch<int32_t>(code, "count_from", 1, {}, {5}),
            Ints{On(kCpu) ? -1 : 5});
}

TEST_P(Launches, ScalarsOfEveryTypeArriveIntact) {
  EXPECT_EQ(
      Launch<double>({.cuda_source = kCudaSource}, "scalars", 8, {},
                     {true, int8_t{-3}, uint16_t{65535}, -70000,
                      -(int64_t{1} << 40), uint64_t{1} << 63, 0.5F, 0.1}),
      (std::vector<double>{1, -3, 65535, -70000, -0x1p40, 0x1p63, 0.5, 0.1}));
}

TEST_P(Launches, FloatsOf16BitsAreRoundedAndArriveAsTheirBits) {
  EXPECT_EQ(
      Launch<int64_t>({.cuda_source = kCudaSource}, "halves", 3, {},
                      {LaunchArgument::F16(0.1F), LaunchArgument::BF16(-0.1F)}),
      (std::vector<int64_t>{0x2e66, 0xbdcd, INT64_MIN + 255}));
}

TEST_P(Launches, TheToolkitsHalfTypesRoundAlikeOnEveryBackend) {
  const KernelCode code = {.cuda_source = R"(
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      extern "C" __global__ void f(float* out, __half h, __nv_bfloat16 b) {
        half sum = h;
        sum += __float2half(2048.5f);
        *out++ = sum;
        *out++ = __bfloat162float(b * b);
        *out++ = __hfma(h, __int2half_rn(683), __float2half(-2048));
        *out++ = __double2half(2046 + __half2float(h) + 1e-9);
        *out++ = __half_as_ushort(__hmax(-h, __habs(-h)));
        *out++ = __hfma(b, b, __float2bfloat16(1e-30f));
        *out++ = h > __ushort_as_half(1);
      })"};
  EXPECT_EQ(Launch<float>(code, "f", 7, {},
                          {LaunchArgument::F16(3), LaunchArgument::BF16(17)}),
            (Floats{2052, 288, 1, 2050, 0x4200, 290, 1}));
}

TEST_P(Launches, TextMayHaveAByteOrderMarkAndOtherLineEnds) {
  for (const char* end : {"\r\n", "\r"}) {
    const auto saved = [end](const std::string& text) {
      return "\xef\xbb\xbf" +
             absl::StrReplaceAll("// A comment.\n" + text, {{"\n", end}});
    };
    ExpectToCount({.cuda_source = saved(kCudaSource)});
    ExpectToCount({.ptx = saved(Ptx()), .cpp_source = saved(kCppSource)});
  }
}

TEST_P(Launches, ASavedProgramRunsOnEachDeviceWithSlicesOfEachKind) {
  ProgramBuilder b("kinds");
  const Module module = b.AddModule({.cuda_source = kCudaSource});
  const Value x = b.Parameter("x", F32({3}));
  const Value y = b.Temporary(F32({3}));
  b.Launch(module, "negate", {In(x), Out(y)}, {.block = {3}});
  b.Launch(module, "axpy", {10.0F, In(x), InOut(y), 2}, {.block = {32}});
  b.Launch(module, "nothing", {});
  b.Launch(module, "negate", {In(y), Out(y)}, {.block = {3}, .in_place = true});
  b.Result("y", y);
  const auto executable =
      Ok(client_->Load(Program::Parse(Ok(b.Build()).ToText())));
  for (Device* each : client_->devices()) {
    const auto input = Upload({1, 2, 3}, &each->memory_space());
    EXPECT_EQ(Read(Ok(executable->Execute({input}))[0]), (Floats{-9, -18, 3}));
  }
}

TEST_P(Launches, ACompileErrorCarriesTheLog) {
  const absl::Status status = TryLoad(
      {.cuda_source = "\n\nextern \"C\" __global__ void f() { 1 + ; }"});
  EXPECT_TRUE(Fails(status, kInvalid, "thunk 'the launch'"));
  EXPECT_TRUE(
      Fails(status, kInvalid, On(kCpu) ? "source.cu:3:" : "source.cu(3)"));
}

TEST_P(Launches, AnUnknownFunctionIsRefusedByName) {
  for (const char* name : {"absent", "mangled", "memcpy"}) {
    for (const KernelCode& code :
         {KernelCode{.cuda_source = kCudaSource},
          KernelCode{.cubin = Cubin(), .cpp_source = kCppSource},
          KernelCode{.ptx = Ptx(), .cpp_source = kCppSource}}) {
      EXPECT_TRUE(Fails(TryLoad(code, name), kNotFound, name));
    }
  }
}

TEST_P(Launches, ArgumentsAreCheckedAgainstTheFunction) {
  std::vector<KernelCode> forms = {{.cuda_source = kCudaSource}};
  if (!On(kCpu))
    forms.insert(forms.end(), {{.cubin = Cubin()}, {.ptx = Ptx()}});
  for (const KernelCode& code : forms) {
    EXPECT_TRUE(Fails(TryLoad(code, "count_from", {}), kInvalid,
                      "takes 2 arguments, and is given 1"));
    EXPECT_TRUE(Fails(TryLoad(code, "count_from", {1, 2}), kInvalid,
                      "takes 2 arguments, and is given 3"));
    EXPECT_TRUE(Fails(TryLoad(code, "count_from", {int64_t{1}}), kInvalid,
                      "argument 1 is "));
  }
}

TEST_P(Launches, AModuleNeedsAWholeFormForTheBackend) {
  if (On(kCpu)) {
    EXPECT_TRUE(Fails(TryLoad({.cubin = Fatbin()}), kInvalid, "host form"));
    return;
  }
  EXPECT_TRUE(Fails(TryLoad({.cpp_source = kCppSource}), kInvalid, "GPU form"));
  EXPECT_TRUE(Fails(TryLoad({.cubin = "junk"}), kInvalid, "neither a cubin"));
  EXPECT_TRUE(Fails(TryLoad({.ptx = ".version 8.0 junk"}), kInvalid, "PTX"));
  for (const std::string& image : {Cubin(), Fatbin()}) {
    EXPECT_TRUE(Fails(TryLoad({.cubin = image.substr(0, image.size() / 2)}),
                      kInvalid, "cut short"));
  }
}

}  // namespace
}  // namespace sluice::test
