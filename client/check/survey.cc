#include "sluice/client/check/survey.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/numeric/int128.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::check {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<ThunkProto>;

// Notes the channels and kernels in `survey`, and returns the steps.
uint64_t Visit(const Thunks& thunks, Survey& survey) {
  absl::uint128 steps = 0;
  for (const ThunkProto& thunk : thunks) {
    if (thunk.has_loop()) {
      steps += absl::uint128(thunk.loop().trip_count()) *
               std::max<uint64_t>(Visit(thunk.loop().body(), survey), 1);
    } else if (thunk.has_sequence()) {
      steps += Visit(thunk.sequence().thunks(), survey);
    } else if (thunk.has_while_loop()) {
      steps += Visit(thunk.while_loop().condition(), survey);
      steps += Visit(thunk.while_loop().body(), survey);
    } else if (thunk.has_conditional()) {
      uint64_t longest = 0;
      for (const SequenceProto& branch : thunk.conditional().branches()) {
        longest = std::max(longest, Visit(branch.thunks(), survey));
      }
      steps += longest;
    } else if (thunk.has_host_execute_start()) {
      Survey on_host;
      steps += Visit(thunk.host_execute_start().executable().program().thunks(),
                     on_host);
    } else if (thunk.has_send()) {
      survey.send_channels.insert(thunk.send().channel_id());
    } else if (thunk.has_recv()) {
      survey.recv_channels.insert(thunk.recv().channel_id());
    } else if (const std::string_view name = KernelOf(thunk); !name.empty()) {
      survey.kernels.emplace(thunk.name(), name);
      if (thunk.has_launch() &&
          survey.emulated_modules.contains(thunk.launch().module())) {
        survey.emulated_kernels.emplace(name);
      }
    }
    steps = std::min<absl::uint128>(steps + 1,
                                    std::numeric_limits<uint64_t>::max());
  }
  return static_cast<uint64_t>(steps);
}

}  // namespace

std::string_view KernelOf(const ThunkProto& thunk) {
  if (thunk.has_kernel()) return thunk.kernel().name();
  if (thunk.has_launch()) return thunk.launch().function();
  return thunk.custom_call().name();
}

Survey Survey::Of(const Program& program) {
  Survey survey;
  const ProgramProto proto = program.ToProto();
  for (const ModuleProto& module : proto.modules()) {
    if (module.has_cuda_source() &&
        module.host_case() == ModuleProto::HOST_NOT_SET) {
      survey.emulated_modules.insert(module.name());
    }
  }
  survey.steps = Visit(proto.thunks(), survey);
  return survey;
}

}  // namespace sluice::check
