// The plain values that the PTX engine is given for a launch, and gives back.

#ifndef SLUICE_GPU_SIM_PTX_LAUNCH_H_
#define SLUICE_GPU_SIM_PTX_LAUNCH_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sluice::sim::ptx {

using Dim3 = std::array<uint32_t, 3>;

// Bytes [begin, end) of a buffer.
struct ByteRange {
  friend bool operator==(const ByteRange&, const ByteRange&) = default;

  int64_t begin = 0;
  int64_t end = 0;
};

// Global memory that the kernel may touch. Its device address is `data` itself.
// Buffers may overlap, and a byte may then be used as any of them allows.
struct Buffer {
  enum class Use : uint8_t {
    kRead,
    kUpdate,  // The kernel may read and write any of it.
    kFill,    // The same, and it must write all of it.
  };

  std::string name;  // As a report should give it, such as: "x" (argument 0).
  std::byte* data = nullptr;
  int64_t size = 0;
  Use use = Use::kRead;

  // What holds no value at the start, in ascending order. Where buffers
  // overlap, a byte has a value if any of them says so.
  std::vector<ByteRange> unwritten;
};

struct Launch {
  Dim3 grid = {1, 1, 1};
  Dim3 block = {1, 1, 1};
  uint32_t shared_bytes = 0;          // Of dynamic shared memory.
  std::vector<std::byte> parameters;  // Laid out as the Signature says.
  std::vector<Buffer> buffers;

  // Picks the order of the warps, the products that fuse with a sum, and the
  // errors of approximate instructions.
  uint64_t seed = 0;

  // Without this, races and unwritten bytes are not looked for. Every other
  // fault still is, so that no kernel can harm the process.
  bool check = true;

  // The launch is stopped once its warps have issued this many instructions
  // without a block finishing.
  int64_t instruction_limit = 1'000'000'000;

  // Whether to count memory traffic, which is all of Counts that costs time.
  bool count_traffic = false;

  // If positive, blocks stop being started once warps have issued this many
  // instructions, and the counts are scaled up to the whole grid. The blocks
  // are spread over the grid, unless they may wait for each other. This turns
  // `check` off.
  int64_t sample_instructions = 0;
};

// One thread at one instruction.
struct Place {
  Dim3 block = {};
  Dim3 thread = {};
  int ptx_line = 0;
  std::string source_file;  // Empty if the PTX has no line information.
  int source_line = 0;
};

// What stopped a launch, or was wrong at its end.
struct Fault {
  enum class Kind : uint8_t {
    kRace,
    kOutOfRange,       // Outside its argument, its variable or all memory.
    kUndeclaredWrite,  // To a buffer or a variable that may only be read.
    kUnwrittenRead,
    kUnwrittenOutput,  // It has no place.
    kMisaligned,
    kBarrierDivergence,
    kMemberMask,
    kEndlessSpin,
    kLimit,  // Of instructions, or of a thread's stack.
    kTrap,   // `trap`, a failed assertion, or an operand with no meaning.
  };

  Kind kind = Kind::kTrap;

  // For people. It starts in lower case, names all that the fields below hold
  // but not the kernel, and may have several lines, of which the later ones are
  // indented.
  std::string message;
  std::string fix;

  std::optional<Place> place;
  std::optional<Place> earlier;  // The other side of a race or a divergence.

  int buffer = -1;     // An index into Launch::buffers, if it is one of those.
  std::string memory;  // The buffer's or variable's name; empty if none.
  ByteRange bytes;     // Counted from its start.
};

struct Counts {
  int64_t blocks_run = 0;  // Fewer than the grid's if they were sampled.

  int64_t warp_instructions = 0;
  // The same, times the lanes that were at the instruction, whatever its guard.
  int64_t thread_instructions = 0;
  int64_t branches = 0;            // Warp instructions that branch on a value,
  int64_t divergent_branches = 0;  // and those whose lanes went different ways.

  // Global memory, as the 32-byte sectors that each warp instruction touches.
  // An atomic counts once, as a store.
  int64_t load_sector_bytes = 0;
  int64_t store_sector_bytes = 0;

  // Warp instructions that touch shared memory, and the passes that they need
  // beyond the fewest, because lanes want different words of one bank.
  int64_t shared_requests = 0;
  int64_t bank_conflicts = 0;
};

struct Outcome {
  std::optional<Fault> fault;
  Counts counts;
  std::string printed;  // By `printf`. Like CUDA, the engine keeps 1 MiB.

  // For each buffer, what still holds no value. Empty without `check`.
  std::vector<std::vector<ByteRange>> unwritten;

  // The most memory that the history of accesses took.
  int64_t checking_bytes = 0;
};

// What a caller must know to launch a kernel.
struct Signature {
  struct Parameter {
    // An untyped value, such as a .b32 or a struct, is kBits.
    enum class Kind : uint8_t { kBits, kInteger, kFloat, kPointer };

    uint32_t offset = 0;
    uint32_t size = 0;
    Kind kind = Kind::kBits;
  };

  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  std::optional<uint32_t> max_threads;  // The product of .maxntid.
  std::optional<Dim3> required_block;   // .reqntid
  uint32_t static_shared_bytes = 0;

  // Whether a loop of it reads a flag or an atomic, and so may be waiting for
  // another thread.
  bool may_spin = false;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_LAUNCH_H_
