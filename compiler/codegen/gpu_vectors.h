// Lets a thread of a GPU take several neighbouring iterations of one loop at
// once, so that it loads and stores whole vectors.
//
// A thread first loads what it needs into variables named `heldN`, then
// computes each lane, and then stores. The schedule declares the counters of
// the other loops, and for this loop `first`, followed by Count.

#ifndef SLUICE_COMPILER_CODEGEN_GPU_VECTORS_H_
#define SLUICE_COMPILER_CODEGEN_GPU_VECTORS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/gpu_kernel.h"
#include "sluice/compiler/codegen/scope.h"

namespace sluice::compiler {

// The most lanes with which each of these statements that is an access is
// either one aligned vector or one element.
int64_t WidestVector(const Body& body, int loop, const Scope::Ids& ids,
                     const ArgumentOffsets& offsets);

// Of these statements, the loads that can be made before any pass.
Scope::Ids EarlyLoads(const Body& body, Scope::Ids ids);

class Vectors {
 public:
  Vectors(const Body& body, int loop, int64_t width)
      : body_(body), loop_(loop), width_(width) {}

  int64_t width() const { return width_; }
  bool is_ragged() const { return body_.loops[loop_].extent % width_ != 0; }

  // How many vectors cover the loop, and the counter of their first lanes.
  int64_t steps() const { return DivideUp(body_.loops[loop_].extent, width_); }
  Counter First() const { return {"first", steps(), width_}; }

  // If the last vector is short, this declares how many lanes count.
  std::string Count() const;

  // How many registers it takes to hold what a load gives.
  int64_t WordsOf(int load) const;

  // Declares `slots` variables for each load.
  std::string Declare(const Scope::Ids& loads, int64_t slots = 1) const;

  // Loads into those with the number `slot`, from which `scope` then reads.
  std::string Load(Scope& scope, const Scope::Ids& loads,
                   std::string_view slot = "0") const;

  // Runs `roots` and then `after` for each lane, and makes the roots' stores.
  std::string Lanes(Scope scope, const Scope::Ids& roots,
                    std::string_view after = "") const;

 private:
  bool IsVector(const Statement& access) const;
  std::string FirstLane() const;
  std::string Access(Scope& scope, const Statement& access,
                     std::string_view text) const;

  const Body& body_;
  const int loop_;
  const int64_t width_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_GPU_VECTORS_H_
