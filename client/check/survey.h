// What can be told about a program without running it.

#ifndef SLUICE_CLIENT_CHECK_SURVEY_H_
#define SLUICE_CLIENT_CHECK_SURVEY_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "sluice/thunks/program.h"

namespace sluice {
class ThunkProto;
}  // namespace sluice

namespace sluice::check {

// The name of the thunk's kernel or custom call; empty if it has neither.
std::string_view KernelOf(const ThunkProto& thunk);

struct Survey {
  static Survey Of(const Program& program);

  // How many thunks a run executes, with loops multiplied out and nested
  // programs included. A trip round an empty loop counts as one, a while loop
  // as one pass, and a conditional as its longest branch. It saturates.
  uint64_t steps = 0;

  std::set<int64_t> send_channels;
  std::set<int64_t> recv_channels;

  // The kernel or custom call of each thunk that has one, by the thunk's name.
  std::multimap<std::string, std::string> kernels;

  // What the CPU backend would run from its CUDA source.
  std::set<std::string> emulated_modules;
  std::set<std::string> emulated_kernels;
};

}  // namespace sluice::check

#endif  // SLUICE_CLIENT_CHECK_SURVEY_H_
