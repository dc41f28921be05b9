// How Sluice and CUDA source that is compiled for the host call each other.
//
// This text also opens the prelude of that source, so it includes nothing.

#ifndef SLUICE_KERNELS_EMULATOR_BLOCK_ABI_H_
#define SLUICE_KERNELS_EMULATOR_BLOCK_ABI_H_

namespace sluice_cuda {

struct Index {
  unsigned x, y, z;
};

// A place where a thread waits for others, and what it gets there.
enum class Meeting : unsigned char {
  kBarrier,  // The count of threads, times 2^32, plus that of nonzero values.
  kShuffle,  // The value of the lane that `detail` names.
  kBallot,   // The lanes whose value is not zero.
  kMatch,    // The lanes whose value is the caller's.
};

struct Request {
  Meeting meeting;
  unsigned thread;  // Within the block.
  unsigned group;   // A mask of lanes, or a number that tells barriers apart.
  unsigned detail;  // A lane, or a barrier's line in the source.
  unsigned long long value;
};

struct Block {
  Index grid;
  Index size;
  Index index;
  void* const* arguments;
  void* dynamic_shared;  // It never moves within a host thread.
  unsigned long long (*meet)(Block* block, const Request* request);
  void (*fail)(Block* block, const char* why);  // It does not return.
};

// Runs the threads from `first` up to an x of `end`, one after another, but
// stops after one that has met others.
using Row = void (*)(Block* block, Index first, unsigned end);

// A library exports an array of these as `sluice_cuda_kernels`. The last has a
// null name.
struct Kernel {
  const char* name;
  Row row;
  // A letter for each parameter: p for a pointer, b, f and d for bool, float
  // and double, an integer's bytes as a digit, and ? for anything else.
  const char* signature;
  bool has_dynamic_shared;
};

}  // namespace sluice_cuda

#endif  // SLUICE_KERNELS_EMULATOR_BLOCK_ABI_H_
