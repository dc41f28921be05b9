// Cases for PTX's instructions. What they expect comes from the PTX manual, and
// never from running the simulator, so they hold on a GPU too.
//
// A case is a few instructions. They read the sources a, b, c and d, and write
// the results x, y, z and w. These registers have 32 bits. A suffix gives each
// another form: a16, a64, and the predicate ap. A case may also use:
//
//   thread, lane    the thread's index in its block of 64, and in its warp
//   in              the global address of the thread's sources, 8 bytes each
//   g, s, l         the addresses of 32 aligned bytes of the thread's own in
//                   global, shared and local memory, which hold no value yet
//   g0, s0          those of the block's first thread; the others' follow
//   %r<8>, %d<8>, %h<4>, %p<4>   spare registers of 32, 64, 16 and 1 bits

#ifndef SLUICE_TESTS_PTX_CASES_H_
#define SLUICE_TESTS_PTX_CASES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::test::ptx {

inline constexpr int kBlockThreads = 64;

enum class Format : uint8_t { kBits, kF16, kBf16, kF32, kF64 };

double ValueOf(Format format, uint64_t bits);
uint64_t BitsOf(Format format, double value);  // The nearest.

// Exact bits, or a number within a bound. A NaN stands for any NaN.
struct Expected {
  Expected(uint64_t bits) : bits(bits) {}
  Expected(Format format, double value, double bound = 0)
      : format(format), value(value), bound(bound) {}

  uint64_t bits = 0;  // Those beyond the result's width are ignored.
  Format format = Format::kBits;
  double value = 0;
  double bound = 0;
};

struct Sample {
  std::vector<uint64_t> sources;
  std::vector<Expected> results;
};

struct Case {
  std::string text;
  std::vector<Sample> samples;  // The threads take them in turn.

  // Unless this is set, some lanes of the second warp branch around the case,
  // and their result registers must keep what they held.
  bool needs_every_thread = false;
};

// One of the registers above that a text names.
struct Operand {
  std::string name;
  int index;  // Among the sources or the results.
  int bits;
};

std::vector<Operand> SourcesOf(std::string_view text);
std::vector<Operand> ResultsOf(std::string_view text);

// The cases of one kernel.
struct Sheet {
  // Adds cases from a table. Lines at the margin are a case's text. The
  // indented ones under them are its samples, with commas between:
  //
  //   add.sat.s32 x, a, b;
  //     1 2 -> 3,  0x7fffffff 1 -> 0x7fffffff
  //
  // A number with a point or an exponent, or `inf` or `nan`, is floating-point
  // and has its register's width. With 16 bits it is a .bf16 if the text
  // mentions those. Lines that start with // are comments.
  void AddTable(std::string_view table);

  // Adds a case that all threads run together, each with its own sample.
  void AddTogether(std::string text,
                   const std::function<Sample(uint32_t thread)>& sample_of);

  int blocks() const { return static_cast<int>(grid[0] * grid[1] * grid[2]); }

  std::string name;
  int target = 75;
  std::string declarations;  // Of variables and functions.
  std::vector<int64_t> grid = {1, 1, 1};
  std::vector<Case> cases;
};

Sheet TableSheet(std::string name, int target, std::string_view table);

// Each is in the file of its name.
std::vector<Sheet> IntegerCases();
std::vector<Sheet> BitCases();
std::vector<Sheet> FloatCases();
std::vector<Sheet> HalfCases();
std::vector<Sheet> ComparisonCases();
std::vector<Sheet> ConversionCases();
std::vector<Sheet> ApproximationCases();
std::vector<Sheet> MatrixCases();
std::vector<Sheet> MemoryCases();
std::vector<Sheet> AtomicCases();
std::vector<Sheet> WarpCases();
std::vector<Sheet> ControlCases();

const std::vector<Sheet>& AllSheets();

}  // namespace sluice::test::ptx

#endif  // SLUICE_TESTS_PTX_CASES_H_
